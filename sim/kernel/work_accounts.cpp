#include "sim/kernel/work_accounts.hpp"

#include <array>
#include <cmath>
#include <format>
#include <stdexcept>
#include <utility>

namespace faultline {

IdVector<JobId, WorkAccount> compute_work_accounts(const EventLog& event_log, std::size_t job_count) {
  // Indexed by WorkOutcome.
  constexpr std::array usages{&WorkAccount::useful, &WorkAccount::lost, &WorkAccount::speculative,
                              &WorkAccount::abandoned};
  IdVector<JobId, WorkAccount> accounts(job_count);
  Work metered;
  Work accounted;
  for (const EventLog::Entry& entry : event_log.entries) {
    if (const auto* computed = std::get_if<event::WorkComputed>(&entry.event)) {
      metered += computed->work;
    } else if (const auto* accounting = std::get_if<event::WorkAccounted>(&entry.event)) {
      accounted += accounting->usage.work;
      accounts[accounting->job].*usages.at(to_index(accounting->outcome)) += accounting->usage;
    } else if (const auto* resubmitted = std::get_if<event::JobResubmitted>(&entry.event)) {
      WorkAccount& account = accounts[resubmitted->job];
      account.lost += std::exchange(account.abandoned, {});
    }
  }
  const bool balanced = std::abs((metered - accounted).value()) <= 1e-6 + 1e-9 * metered.value();
  if (!balanced) {
    throw std::logic_error(std::format("work accounting mismatch: {} core-seconds metered, {} accounted",
                                       metered.value(), accounted.value()));
  }
  return accounts;
}

}  // namespace faultline
