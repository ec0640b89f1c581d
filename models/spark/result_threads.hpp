#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "sim/kernel/random.hpp"

namespace faultline::spark {

/// The driver's threads that read the reports of failed tasks (TaskResultGetter), which race with its
/// dispatcher thread. Each runnable thread is equally likely to complete the next step.
template <class Report>
class ResultThreads {
 public:
  explicit ResultThreads(Random random) : random_(random) {}

  void add_report(Report report) { pending_.push_back({report}); }
  void clear() { pending_.clear(); }

  /// Returns the reports whose threads finish before the dispatcher's next step, in that order.
  std::vector<Report> run_until_dispatcher_step() {
    std::vector<Report> finished;
    while (!pending_.empty()) {
      const std::size_t runnable_count = std::min(pending_.size(), thread_count);
      const std::size_t index = random_.draw_index(runnable_count + 1);
      if (index == runnable_count) break;
      if (--pending_[index].remaining_steps > 0) continue;
      finished.push_back(pending_[index].report);
      pending_.erase(pending_.begin() + static_cast<std::ptrdiff_t>(index));
    }
    return finished;
  }

 private:
  /// The default of spark.resultGetter.threads.
  static constexpr std::size_t thread_count = 4;

  struct PendingReport {
    Report report;
    /// The thread wakes, deserializes the reason, and handles it under the scheduler's lock.
    int remaining_steps = 3;
  };

  Random random_;
  std::vector<PendingReport> pending_;
};

}  // namespace faultline::spark
