#include "analysis/statistics/log_fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace faultline::fit {
namespace {

Bursts find_bursts(std::span<const Seconds> starts, Seconds period) {
  Bursts bursts;
  std::size_t size = 1;
  for (std::size_t next = 1; next <= starts.size(); ++next) {
    if (next < starts.size() && starts[next] - starts[next - 1] <= burst_window) {
      ++size;
      continue;
    }
    if (size > 1) {
      ++bursts.count;
      bursts.losses += size;
      bursts.largest = std::max(bursts.largest, size);
    }
    size = 1;
  }
  bursts.expected_share = -std::expm1(-2 * static_cast<double>(starts.size()) * (burst_window / period));
  return bursts;
}

/// Each node's last gap is censored by the end of the log. Omitting it would bias the fit to short gaps.
std::optional<double> fit_node_shape(const logs::FailureLog& log) {
  std::map<int, Seconds> last;
  std::vector<Seconds> observed;
  for (const logs::Failure& failure : log.failures) {
    if (!failure.server) continue;
    Seconds& previous = last.emplace(*failure.server, failure.start).first->second;
    if (failure.start > previous) observed.push_back(failure.start - previous);
    previous = failure.start;
  }
  std::vector<Seconds> censored;
  for (const auto& [server, start] : last) {
    if (start < log.span) censored.push_back(log.span - start);
  }
  const auto shape = fit_weibull_shape(observed, censored);
  return shape ? std::optional{std::max(*shape, 0.1)} : std::nullopt;
}

/// Independent losses can also share a tick. A pool of one instance gives no evidence of correlation.
bool has_correlated_losses(const LogFit& fit, const logs::FailureLog& log) {
  const double losses_per_tick = static_cast<double>(fit.losses) * (log.tick / log.period);
  const double expected_drops = -std::expm1(-losses_per_tick) * (log.period / log.tick);
  const double expected_excess = static_cast<double>(fit.losses) - expected_drops;
  const auto excess = static_cast<double>(fit.losses - fit.failures);
  return excess > expected_excess + 3 * std::sqrt(expected_excess);
}

}  // namespace

LogFit fit_log(const logs::FailureLog& log, std::optional<int> fleet) {
  std::vector<Seconds> starts;
  std::vector<Seconds> repairs;
  for (const logs::Failure& failure : log.failures) {
    if (failure.is_preexisting) continue;
    starts.push_back(failure.start);
    if (failure.repair && !failure.repair->is_unlimited()) repairs.push_back(*failure.repair);
  }
  std::vector<Seconds> gaps;
  for (std::size_t next = 1; next < starts.size(); ++next) gaps.push_back(starts[next] - starts[next - 1]);
  if (log.is_availability) std::erase(gaps, 0_s);

  LogFit fit{.is_availability = log.is_availability,
             .failures = gaps.size() + 1,
             .losses = starts.size(),
             .servers = log.server_count,
             .span = log.span,
             .gap = fit_sample(std::move(gaps)),
             .repair = fit_sample(std::move(repairs)),
             .bursts = find_bursts(starts, log.period),
             .node = std::nullopt};
  fit.is_correlated = log.is_availability && has_correlated_losses(fit, log);
  if (log.is_availability && !fleet) fleet = log.server_count;
  if (fleet)
    fit.node = {*fleet, log.period * *fleet / static_cast<double>(fit.losses),
                log.is_availability ? std::nullopt : fit_node_shape(log)};
  return fit;
}

}  // namespace faultline::fit
