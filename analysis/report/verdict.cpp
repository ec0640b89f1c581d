#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/metrics/verdict.hpp"
#include "analysis/report/advice.hpp"
#include "analysis/report/sections.hpp"
#include "analysis/report/table.hpp"
#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

bool has_permanent_backlog(const StrategyResult& result) {
  return std::ranges::any_of(result.runs, [](const RunResult& run) {
    return run.actual.stream && std::ranges::contains(run.actual.stream->catch_ups, never);
  });
}

/// Duplicates do not affect the ranking, so the verdict must mention record errors explicitly.
std::string describe_record_errors(const StrategyResult& result) {
  const auto is_positive = [&](std::string_view metric) { return result.get_mean_or_zero(metric) > 0; };
  std::vector<std::string_view> verbs;
  if (is_positive("lost_records")) verbs.emplace_back("loses");
  if (is_positive("duplicate_records")) verbs.emplace_back("duplicates");
  if (is_positive("overcounted_records")) verbs.emplace_back("overcounts");
  return verbs.empty() ? "" : std::format(", though it {} records", join_strings(verbs, " and "));
}

/// The result of a single strategy, as a clause.
std::string describe_stream_result(const StrategyResult& result) {
  std::string text = std::format("its peak visible lag was {}{}",
                                 make_mean_time_formatter("visible_lag_s")(result).format_text(),
                                 result.get_run_count() > 1 ? " in an average run" : "");
  if (const auto availability = result.get_mean("availability"))
    text += std::format(", and met the objective {} of the time", format_share(availability->value));
  text += describe_record_errors(result);
  return text + (has_permanent_backlog(result) ? ". In some runs it never cleared its backlog" : "");
}

/// The leader's gain in availability, or else in visible lag, as a clause whose subject is the leader.
std::string describe_stream_gain(const PairedComparison& comparison) {
  const Estimate gain = comparison.get_gain().value();
  const std::string& other = comparison.other->name;
  std::string text;
  std::string margin;
  if (comparison.has_availability_gap()) {
    const CellFormatter share = make_mean_formatter("availability", format_share);
    text = std::format("meets the objective {} of the time, against {} for {}",
                       share(*comparison.leader).text, share(*comparison.other).text, other);
    margin = describe_margin([](double value) { return format_number(100 * value) + " points"; }, gain);
  } else {
    text = gain.value == 0
               ? "has the same visible lag as " + other
               : std::format("has {} {} visible lag than {}", format_seconds(std::abs(gain.value)),
                             gain.value > 0 ? "less" : "more", other);
    margin = describe_margin(format_seconds, gain);
  }
  return text + margin + describe_record_errors(*comparison.leader);
}

bool has_one_job(const StrategyResult& result) { return result.count_jobs() == result.runs.size(); }

/// "97 of 100 runs", or "480 of 500 jobs". Counts of weighted runs would mislead: "99.2% of runs".
std::string format_successes(const StrategyResult& result, bool is_weighted) {
  if (is_weighted)
    return std::format("{} of {}", format_share(result.estimate_job_success_share().value),
                       has_one_job(result) ? "runs" : "jobs");
  return std::format("{} of {}", result.count_succeeded_jobs(),
                     format_count(result.count_jobs(), has_one_job(result) ? "run" : "job"));
}

std::string describe_single_result(const StrategyResult& result) {
  if (result.is_stream())
    return std::format("{} succeeded in {}: {}.", result.name, format_successes(result, result.is_weighted()),
                       describe_stream_result(result));
  const Seconds latency{result.get_summary("job_latency_s")->mean.value};
  std::string sentence = std::format("{} succeeded in {}, which took {}{}", result.name,
                                     format_successes(result, result.is_weighted()), format_duration(latency),
                                     result.count_jobs() > 1 ? " on average" : "");
  if (const auto delay = result.get_summary("job_delay_s"); delay && delay->mean.value > 0)
    sentence += std::format(", {} of it because of faults", format_duration(Seconds{delay->mean.value}));
  return sentence + '.';
}

/// "finishes 12 s (8%) sooner than restart", with the leader as its subject.
std::string describe_time_gain(const PairedComparison& comparison) {
  const double saved = comparison.time_saved->value;
  const std::string_view verb = has_one_job(*comparison.leader) ? "finishes" : "finishes the average job";
  if (saved == 0) return std::format("{} at the same time as {}", verb, comparison.other->name);
  const Seconds gap{std::abs(saved)};
  const std::string share = comparison.other_time.is_positive()
                                ? std::format(" ({}%)", format_number(100 * (gap / comparison.other_time)))
                                : "";
  return std::format("{} {}{} {} than {}", verb, format_duration(gap), share, saved > 0 ? "sooner" : "later",
                     comparison.other->name);
}

std::string describe_time_gain_interval(const PairedComparison& comparison) {
  const bool is_partial = comparison.other->count_succeeded_jobs() < comparison.other->count_jobs();
  return describe_time_gain(comparison) + (is_partial ? " where both succeed" : "") +
         describe_margin(get_field("job_latency_s.mean"), *comparison.time_saved);
}

std::string describe_success_gain(const PairedComparison& comparison) {
  const StrategyResult& other = *comparison.other;
  const bool is_weighted = comparison.leader->is_weighted() || other.is_weighted() ||
                           other.count_jobs() != comparison.leader->count_jobs();
  return std::format("succeeded in {}, against {} for {}", format_successes(*comparison.leader, is_weighted),
                     is_weighted ? format_share(other.estimate_job_success_share().value)
                                 : std::to_string(other.count_succeeded_jobs()),
                     other.name);
}

/// The leader's gain in success, in time, or in both.
std::string describe_gains(const PairedComparison& comparison) {
  if (!comparison.time_saved) return describe_success_gain(comparison);
  std::string time = comparison.leader->is_stream() ? describe_stream_gain(comparison)
                                                    : describe_time_gain_interval(comparison);
  const auto failures = std::ranges::find(comparison.losses, Loss::failed_jobs, &LossComparison::loss);
  if (failures == comparison.losses.end() || !(failures->is_lower || failures->is_higher)) return time;
  return std::format("{}, {} {}", describe_success_gain(comparison),
                     (comparison.get_gain()->value < 0) == failures->is_lower ? "but" : "and", time);
}

/// One sentence per difference in dropped input or lost records between `leader` and another strategy.
std::string describe_data_losses(const StrategyResult& leader, std::span<const StrategyResult> results) {
  std::string text;
  for (const StrategyResult& other : results) {
    for (const LossComparison& entry : compare_losses(leader, other, {Loss::failed_jobs})) {
      if (!entry.is_lower && !entry.is_higher) continue;
      text += std::format(" {} {}, against {} for {}.", entry.is_higher ? leader.name : other.name,
                          describe_loss(entry.loss, std::max(entry.own_mean, entry.other_mean)),
                          format_loss(entry.loss, std::min(entry.own_mean, entry.other_mean)),
                          entry.is_higher ? other.name : leader.name);
    }
  }
  return text;
}

std::string describe_comparison(const PairedComparison& comparison) {
  const std::string& leader = comparison.leader->name;
  if (comparison.leader->get_run_count() == 1) {
    return std::format("In this one run {} {}; one run gives no interval, so use --runs before choosing.",
                       leader, describe_gains(comparison));
  }
  if (comparison.is_decided()) {
    const bool keeps_more_data = std::ranges::any_of(comparison.losses, [](const LossComparison& entry) {
      return entry.loss != Loss::failed_jobs && entry.is_significantly_lower;
    });
    return std::format("{} wins{}: it {}.", leader, keeps_more_data ? " by losing less data" : "",
                       describe_gains(comparison));
  }
  if (comparison.has_higher_loss)
    return std::format("There is no winner, since each is worse in one kind of loss: {} {}.", leader,
                       describe_gains(comparison));
  return std::format("No significant difference in {}: {} {}.",
                     format_count(comparison.leader->runs.size(), "run"), leader, describe_gains(comparison));
}

}  // namespace

std::string describe_verdict(std::span<const StrategyResult> results) {
  if (std::ranges::none_of(results, &StrategyResult::has_any_success))
    return "There is no winner: no job succeeded in any run.";
  if (results.size() == 1) return describe_single_result(results.front());
  const PairedComparison comparison = find_deciding_comparison(results);
  return describe_comparison(comparison) + describe_data_losses(*comparison.leader, results);
}

}  // namespace faultline
