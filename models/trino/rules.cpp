#include "models/trino/rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>

#include "sim/world/connection.hpp"

namespace faultline::trino {
namespace {

constexpr std::size_t min_failures = 3;
/// The delay after each consecutive failed request. The last one repeats.
constexpr std::array request_backoffs{0_s, 0.05_s, 0.1_s, 0.2_s, 0.5_s};

}  // namespace

Seconds compute_failure_delay(const RequestPolicy& policy, ConnectionResult response, Seconds connect_delay) {
  if (response == ConnectionResult::refused) return std::max(policy.error_duration, request_backoffs[1]);
  // The request in flight waits for its full timeout. Under HTTP/1.1 that closes its connection, and the next
  // request opens one, which a frozen process still accepts.
  const bool is_connected = policy.uses_http2 || response == ConnectionResult::frozen;
  const Seconds timeout =
      is_connected ? policy.request_timeout : std::min(connect_delay, policy.request_timeout);
  Seconds elapsed;
  for (std::size_t failure_count = 1; failure_count < request_backoffs.size(); ++failure_count) {
    if (failure_count >= min_failures && elapsed >= policy.error_duration) break;
    elapsed += request_backoffs.at(failure_count - 1) + timeout;
  }
  const Seconds period = request_backoffs.back() + timeout;
  return policy.request_timeout + elapsed +
         period * std::max(0.0, std::ceil((policy.error_duration - elapsed) / period));
}

Seconds compute_failure_delay(const Kernel& kernel, const RequestPolicy& policy, NodeId node,
                              ConnectionResult response) {
  return compute_failure_delay(
      policy, response,
      compute_connect_failure_delay(kernel, kernel.cluster().get_master(), node, policy.connect_timeout));
}

Seconds compute_retry_delay(const Config& config, int retries) {
  const double factor = std::floor(std::min(std::pow(config.delay_factor, retries), 1e18));
  return std::min(config.initial_delay * factor, config.max_delay);
}

bool SchedulingDelayer::record_failure(Seconds now) {
  if (now < pause_end_) return false;
  delay_ = delay_ ? std::min(*delay_ * config_.delay_factor, config_.max_delay) : config_.initial_delay;
  pause_end_ = now + *delay_;
  return true;
}

Bytes MemoryEstimator::estimate_memory() const {
  const auto rank = static_cast<std::size_t>((1 - config_.memory_quantile) * ended_count_ + 1e-9);
  return std::min(pool_,
                  std::max(config_.task_memory, rank < increased_.size() ? increased_[rank] : Bytes{}));
}

Bytes MemoryEstimator::record_worker_loss(Bytes reserved, bool precedes_last_attempt) {
  if (!config_.crash_grows_memory) return reserved;
  ++ended_count_;
  const Bytes increased = reserved * config_.memory_growth;
  increased_.insert(std::ranges::upper_bound(increased_, increased, std::greater{}), increased);
  return precedes_last_attempt && config_.maximizes_last_attempt() ? pool_ : std::min(pool_, increased);
}

}  // namespace faultline::trino
