#include "models/hadoop/mapreduce/rules/fetch_failures.hpp"

#include <algorithm>
#include <cmath>

namespace faultline::mapreduce {

FetchFailures::FailureAction FetchFailures::record_failure(NodeId host,
                                                           std::span<const PendingOutput> pending,
                                                           FetchError error, const ShuffleState& shuffle) {
  const bool is_yarn = config_.is_yarn();
  if (error == FetchError::rejected && !config_.rejects_missing_output) error = FetchError::read;
  const std::size_t maps_per_connection = is_yarn && error != FetchError::read ? maps_per_request : 1;
  const bool reports_all =
      (error == FetchError::read && config_.notify_read_errors) ||
      (is_yarn && (++host_failures_[host] > config_.max_host_failures || error == FetchError::refused));
  FailureAction action;
  std::set<Seconds>& penalties = penalties_[host];
  penalties.erase(penalties.begin(), penalties.upper_bound(shuffle.now + Seconds{1e-6}));
  for (const auto& [output, map] : pending.first(std::min(pending.size(), maps_per_connection))) {
    // YARN counts a failure only after it has checked the reducer's health.
    if (!is_yarn) ++total_failures_;
    const int count = ++failures_[output];
    if (count >= std::max(30, shuffle.maps / 10)) {
      action.should_abort = true;
      break;
    }
    if (reports_all || count % config_.max_fetch_failures == 0) action.reports.push_back(output);
    if (is_yarn || count == config_.max_fetch_failures) {
      failed_maps_.insert(map);
      action.should_abort |= is_reducer_faulty(shuffle);
    }
    if (is_yarn) ++total_failures_;
    // Hadoop stores the growth rate as a 32-bit float, which makes the first backoff 12999 ms.
    const Seconds backoff{std::trunc(10000 * std::pow(static_cast<double>(1.3F), count)) / 1000};
    penalties.insert(shuffle.now + std::min(backoff, config_.max_backoff));
    if (!is_yarn) action.backoff = backoff;
  }
  // On YARN each failed map adds a penalty, and every penalty that expires releases the host.
  if (is_yarn && !penalties.empty()) action.backoff = *penalties.begin() - shuffle.now;
  return action;
}

// The stall is also compared with the longest map's run time, but no release tells the reducer that time.
bool FetchFailures::is_reducer_faulty(const ShuffleState& shuffle) const {
  const int failed_count = static_cast<int>(config_.is_yarn() ? failures_.size() : failed_maps_.size());
  const bool enough_failed =
      failed_count >= std::min(5, shuffle.maps) || failed_count == shuffle.maps - shuffle.copied;
  const bool unhealthy = total_failures_ >= shuffle.copied;
  const bool stalled = shuffle.now - shuffle.last_copy >= (shuffle.last_copy - shuffle.started) / 2;
  return enough_failed && unhealthy && (2 * shuffle.copied < shuffle.maps || stalled);
}

}  // namespace faultline::mapreduce
