#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "sim/core/units.hpp"

namespace faultline::spark {

/// Task attempts are numbered in launch order.
enum class AttemptId : std::int64_t {};

/// The running attempts that may get a speculative copy, indexed by launch order and by read rate.
class SpeculationCandidates {
 public:
  struct Candidate {
    int task;
    Seconds launch_time;
    double read_rate;
  };
  struct Deadline {
    Seconds time;
    AttemptId attempt;
    int task;
  };

  void add_attempt(AttemptId attempt, Candidate candidate) {
    if (!candidates_.emplace(attempt, candidate).second) return;
    by_rate_.emplace(candidate.read_rate, attempt);
    if (candidate.read_rate < min_efficient_rate_) inefficient_.insert(attempt);
  }

  /// Returns whether `attempt` was a candidate.
  bool remove_attempt(AttemptId attempt) {
    const auto removed = candidates_.extract(attempt);
    if (removed.empty()) return false;
    by_rate_.erase({removed.mapped().read_rate, attempt});
    inefficient_.erase(attempt);
    return true;
  }

  /// Visits only the attempts whose read rate is between the previous `rate` and this one.
  void set_min_efficient_rate(double rate) {
    const double previous = std::exchange(min_efficient_rate_, rate);
    const auto last = by_rate_.lower_bound({std::max(previous, rate), AttemptId{}});
    for (auto entry = by_rate_.lower_bound({std::min(previous, rate), AttemptId{}}); entry != last; ++entry) {
      if (entry->first < rate) {
        inefficient_.insert(entry->second);
      } else {
        inefficient_.erase(entry->second);
      }
    }
  }

  /// The first attempt to have run for `threshold`, or for `threshold * long_run_factor` if it is efficient.
  std::optional<Deadline> find_first_deadline(Seconds threshold, double long_run_factor) const {
    if (candidates_.empty()) return std::nullopt;
    const auto make_deadline = [this](AttemptId attempt, Seconds duration) {
      const Candidate& candidate = candidates_.at(attempt);
      return Deadline{candidate.launch_time + duration, attempt, candidate.task};
    };
    const Deadline oldest =
        make_deadline(candidates_.begin()->first, threshold * std::max(1.0, long_run_factor));
    if (inefficient_.empty()) return oldest;
    return std::ranges::min(oldest, make_deadline(*inefficient_.begin(), threshold), {}, &Deadline::time);
  }

 private:
  std::map<AttemptId, Candidate> candidates_;
  std::set<std::pair<double, AttemptId>> by_rate_;
  std::set<AttemptId> inefficient_;  ///< their read rate is below `min_efficient_rate_`
  double min_efficient_rate_ = std::numeric_limits<double>::infinity();
};

}  // namespace faultline::spark
