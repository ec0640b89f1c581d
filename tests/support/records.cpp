#include "tests/support/records.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "sim/kernel/work_accounts.hpp"

namespace faultline {

int sum_counter(const EventLog& event_log, Counter counter) {
  int total = 0;
  for (const auto& counted : get_events<event::CounterIncremented>(event_log))
    total += counted.counter == counter ? counted.increment : 0;
  return total;
}

ResourceUsage sum_usage(const EventLog& event_log, WorkOutcome outcome) {
  constexpr std::array fields{&WorkAccount::useful, &WorkAccount::lost, &WorkAccount::speculative,
                              &WorkAccount::abandoned};
  std::size_t job_count = 0;
  for (const auto& accounted : get_events<event::WorkAccounted>(event_log)) {
    job_count = std::max(job_count, to_index(accounted.job) + 1);
  }
  job_count = std::max(job_count, get_events<event::JobEnded>(event_log).size());
  ResourceUsage total;
  for (const WorkAccount& account : compute_work_accounts(event_log, job_count))
    total += account.*fields.at(to_index(outcome));
  return total;
}

JobOutcome get_worst_outcome(const EventLog& event_log) {
  const auto ends = get_events<event::JobEnded>(event_log);
  if (ends.empty()) throw std::logic_error{"no job ended"};
  return std::ranges::max(ends, {}, &event::JobEnded::outcome).outcome;
}

}  // namespace faultline
