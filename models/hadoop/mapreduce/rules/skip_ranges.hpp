#pragma once

#include <optional>

namespace faultline::mapreduce {

/// One task's binary search for its bad record (TaskInProgress.FailedRanges). The first skipping attempt
/// finds the failing range; each later one, always FAILED, halves it until it is within the limit.
class SkipRanges {
 public:
  struct Rules {
    int limit;  ///< 0: no skipping
    int min_failures;
    int records_in_flight;
  };

  static bool is_skipping(const Rules& rules, int failures) {
    return rules.limit > 0 && failures >= rules.min_failures;
  }
  bool can_skip_bad_record(const Rules& rules) const { return range_ && *range_ <= rules.limit; }
  /// Records a failure on the bad record, after `failures` earlier failed attempts.
  void record_failure(const Rules& rules, int failures) {
    if (is_skipping(rules, failures)) range_ = range_ ? *range_ - *range_ / 2 : rules.records_in_flight;
  }

 private:
  std::optional<int> range_;
};

}  // namespace faultline::mapreduce
