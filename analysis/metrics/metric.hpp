#pragma once

#include <span>
#include <string_view>

#include "analysis/metrics/run_metrics.hpp"

namespace faultline {

struct Metric {
  std::string_view name;
  Sampler sample;
};

/// Every metric, in the order of the JSON output.
std::span<const Metric> get_all_metrics();
/// Throws std::out_of_range if `name` is unknown.
const Metric& get_metric(std::string_view name);

/// The name of a counter's metric. Empty past the last counter.
std::string_view get_counter_name(Counter counter);

}  // namespace faultline
