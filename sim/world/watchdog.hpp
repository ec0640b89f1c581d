#pragma once

#include <cstddef>
#include <functional>

#include "sim/kernel/event_log.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// Detects a run that makes no progress. It counts events, never CPU time, so that runs are reproducible.
///
/// Progress means that a job is submitted or ends, a checkpoint completes, or the retained (executed and not
/// discarded) work grows: beyond its previous maximum, or without a loss.
class Watchdog {
 public:
  /// The number of events allowed without progress. It grows with the scenario's size.
  static std::size_t compute_event_limit(const Scenario& scenario);

  /// `get_unmetered` returns the compute that running flows have completed but not yet recorded.
  Watchdog(std::size_t event_limit, const EventLog& event_log, std::function<Work()> get_unmetered);

  /// Counts a timer or a completed transfer. Throws std::logic_error if simulated time stops advancing.
  void count_event(Seconds now) {
    if (--events_until_check_ == 0) check_progress(now);
  }
  bool has_expired() const { return events_since_progress_ >= event_limit_; }

 private:
  void check_progress(Seconds now);
  bool has_progressed();

  std::size_t event_limit_;
  std::size_t check_interval_;
  const EventLog& event_log_;
  std::function<Work()> get_unmetered_;

  std::size_t events_until_check_ = check_interval_;
  std::size_t entries_read_ = 0;
  std::size_t events_since_progress_ = 0;  ///< includes event log entries
  Seconds last_check_time_;
  int open_jobs_ = 0;
  Work metered_;   ///< minus discarded work
  Work retained_;  ///< `metered_` plus unmetered work, at the last check
  Work max_retained_;
};

}  // namespace faultline
