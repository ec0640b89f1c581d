#pragma once

#include <optional>

#include "analysis/statistics/distribution_fit.hpp"
#include "sim/parser/logs/failure_log.hpp"

namespace faultline::fit {

/// Failures at most this far apart form a burst, as in Ford et al., OSDI 2010.
inline constexpr Seconds burst_window{120};

struct Bursts {
  std::size_t count = 0;
  std::size_t losses = 0;  ///< in all bursts
  std::size_t largest = 0;
  /// The share of losses that would be in bursts if they were independent, at the same rate.
  Fraction expected_share = 0;
};

/// The failure rate of one node. It requires the fleet size, which a log rarely contains.
struct NodeRate {
  int fleet = 0;
  Seconds mtbf;
  std::optional<double> shape;  ///< Weibull, from one failure of a node to its next
};

struct LogFit {
  bool is_availability = false;
  std::size_t failures = 0;  ///< in an availability series, the drops
  std::size_t losses = 0;    ///< nodes lost in those failures
  int servers = 0;           ///< named in the log
  Seconds span;
  SampleFit gap;     ///< from one failure to the next, anywhere in the system
  SampleFit repair;  ///< of the outages that ended
  Bursts bursts;
  std::optional<NodeRate> node;
  /// In an availability series: instances are lost together more often than by chance.
  bool is_correlated = false;

  Fraction get_burst_share() const {
    return static_cast<double>(bursts.losses) / static_cast<double>(losses);
  }
  bool has_enough_data() const { return gap.count - gap.zero_count >= min_sample_size; }
};

/// `fleet` is the number of nodes that the log covers, if known.
LogFit fit_log(const logs::FailureLog& log, std::optional<int> fleet);

}  // namespace faultline::fit
