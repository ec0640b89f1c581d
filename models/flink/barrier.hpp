#pragma once

#include <vector>

#include "models/flink/checkpoint_files.hpp"
#include "models/flink/config.hpp"
#include "models/pipeline/execution.hpp"

namespace faultline::flink {

/// The data in an operator group's network buffers under backpressure.
struct InFlightData {
  /// The progress that the group must make for an aligned barrier injected now to pass through it.
  Fraction longest_path = 0;
  /// The same for its fullest exchange only.
  Fraction longest_hop = 0;
  std::vector<StateShare> shares{};  ///< queued at each consumer
};

/// Data queues only at exchanges whose consumer side is the slower one, as it is upstream of a `slow_sink`.
InFlightData compute_in_flight_data(const Config& config, const pipeline::Execution& execution,
                                    const pipeline::OperatorGroup& group, bool slow_sink);

/// Whether any task of `group` has several input channels, and so must align barriers.
bool has_multiple_channels(const pipeline::Execution& execution, const pipeline::OperatorGroup& group);

}  // namespace faultline::flink
