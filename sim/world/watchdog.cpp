#include "sim/world/watchdog.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <utility>

namespace faultline {
namespace {

constexpr std::size_t base_event_limit = 4'000'000;
constexpr std::size_t events_per_task = 200;
constexpr std::size_t events_per_machine = 2'000;
constexpr std::size_t checks_per_limit = 16;
/// If less time than this passes between two checks, the run is in a zero-time loop.
constexpr Seconds min_time_advance = 0.001_s;

}  // namespace

std::size_t Watchdog::compute_event_limit(const Scenario& scenario) {
  std::size_t event_limit = base_event_limit + events_per_machine * scenario.cluster.get_machine_count();
  for (const Job& job : scenario.workload.jobs) {
    for (const Stage& stage : job.stages) event_limit += events_per_task * stage.tasks;
  }
  return event_limit;
}

Watchdog::Watchdog(std::size_t event_limit, const EventLog& event_log, std::function<Work()> get_unmetered)
    : event_limit_(event_limit),
      check_interval_(event_limit / checks_per_limit),
      event_log_(event_log),
      get_unmetered_(std::move(get_unmetered)) {}

void Watchdog::check_progress(Seconds now) {
  events_until_check_ = check_interval_;
  events_since_progress_ += check_interval_ + event_log_.entries.size() - entries_read_;
  const bool is_time_stalled = now - std::exchange(last_check_time_, now) < min_time_advance;
  if (has_progressed() && !is_time_stalled) events_since_progress_ = 0;
  if (has_expired() && is_time_stalled)
    throw std::logic_error(std::format("simulated time does not advance at {} s", now.value()));
}

bool Watchdog::has_progressed() {
  bool milestone = false;
  bool loss = false;
  for (; entries_read_ < event_log_.entries.size(); ++entries_read_) {
    const Event& logged = event_log_.entries[entries_read_].event;
    if (const auto* computed = std::get_if<event::WorkComputed>(&logged)) {
      metered_ += computed->work;
    } else if (const auto* accounted = std::get_if<event::WorkAccounted>(&logged)) {
      if (accounted->outcome == WorkOutcome::useful) continue;
      metered_ -= accounted->usage.work;
      loss = true;
    } else if (const auto* counted = std::get_if<event::CounterIncremented>(&logged)) {
      milestone |= counted->counter == Counter::checkpoints;
    } else if (std::holds_alternative<event::JobSubmitted>(logged)) {
      ++open_jobs_;
      milestone = true;
    } else if (std::holds_alternative<event::JobEnded>(logged)) {
      --open_jobs_;
      milestone = true;
    }
  }
  const Work before = std::exchange(retained_, metered_ + get_unmetered_());
  const Work tolerance = Work{1e-6} + max_retained_ * 1e-9;
  const bool has_grown = retained_ > (loss ? max_retained_ : before) + tolerance;
  max_retained_ = std::max(max_retained_, retained_);
  return milestone || has_grown || open_jobs_ == 0;
}

}  // namespace faultline
