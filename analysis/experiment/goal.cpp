#include "analysis/experiment/goal.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/experiment/axis.hpp"
#include "analysis/metrics/metric.hpp"
#include "analysis/metrics/verdict.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

/// Of a stream's lag objective.
constexpr Fraction negligible_lag_share = 0.05;
/// Of the cluster's core time.
constexpr Fraction negligible_protection_share = 0.01;

/// A metric name without a statistic means its mean.
const Field& parse_goal_field(std::string_view name, const Valuation& terms) {
  name = trim_text(name);
  const bool is_bare = !name.contains('.') && std::ranges::contains(get_all_metrics(), name, &Metric::name);
  const Field& field = get_field(std::string{name} + (is_bare ? ".mean" : ""));
  if (!field.has_estimate())
    throw InputError{std::format("{} depends on the run count; use a mean, a percentile or a share", name)};
  if (field.metric == "cost" && !terms.node_hour_price)
    throw InputError{"cost requires node_hour_price (--price)"};
  if (field.name == "deadline_share" && !terms.deadline)
    throw InputError{"deadline_share requires deadline (--deadline)"};
  return field;
}

Requirement parse_requirement(const std::string& text, const Valuation& terms) {
  const std::size_t operator_index = text.find_first_of("<>");
  if (operator_index == std::string::npos) {
    throw InputError{quote_text(text) +
                     " is not FIELD>=VALUE or FIELD<=VALUE, such as "
                     "'success_share>=99.9%' (quote it in a shell)"};
  }
  const Field& field = parse_goal_field(text.substr(0, operator_index), terms);
  const std::string value = text.substr(operator_index + (text[operator_index + 1] == '=' ? 2 : 1));
  constexpr std::array examples{"1", "1", "1s", "1B"};  // by FieldUnit
  const auto plain = AxisScale{nullptr, "1"}.parse_amount(value);
  const auto bound =
      plain ? plain : AxisScale{nullptr, examples.at(to_index(field.get_unit()))}.parse_amount(value);
  if (!bound || (field.get_unit() == FieldUnit::share && (*bound < 0 || *bound > 1)))
    throw InputError{std::format("{} is not a valid value of {}", quote_text(value), field.name)};
  return {text, &field, text[operator_index] == '>', *bound};
}

/// Whether the field counts every job of the result that did not succeed. Results stored by 0.2.0 count a run
/// with some failed jobs as a success, and jobs_failed leaves out stuck jobs.
bool is_failed_job_measure(const Field& field, const StrategyResult& result) {
  constexpr double epsilon = 1e-9;
  if (field.metric == "jobs_failed") return result.count_runs(JobOutcome::stuck) == 0;
  if (field.name == "success_share")
    return result.estimate_success_share().value <= result.estimate_job_success_share().value + epsilon;
  return field.name == "job_success_share";
}

std::optional<Loss> find_measured_loss(const Field& field, const StrategyResult& first,
                                       const StrategyResult& second) {
  // A percentile does not bound the runs beyond it.
  if (field.order != nullptr) return std::nullopt;
  for (const Loss loss :
       {Loss::lost_records, Loss::dropped_input, Loss::duplicate_records, Loss::overcounted_records}) {
    if (field.metric == get_loss_name(loss)) return loss;
  }
  if (is_failed_job_measure(field, first) && is_failed_job_measure(field, second)) return Loss::failed_jobs;
  return std::nullopt;
}

/// Positive if `own` is better.
std::optional<Estimate> estimate_field_gain(const Field& field, bool maximize, const StrategyResult& own,
                                            const StrategyResult& other, double tail = tail_probability) {
  return maximize ? field.estimate_gap(own, other, tail) : field.estimate_gap(other, own, tail);
}

/// Whether `own` is significantly better in the field of a requirement that `other` misses.
bool has_requirement_gain(const StrategyResult& own, const StrategyResult& other, const Goal& goal,
                          double tail) {
  return std::ranges::any_of(goal.requirements, [&](const Requirement& entry) {
    if (entry.is_significantly_missed(other) && !entry.is_significantly_missed(own)) return true;
    const auto value = entry.field->get_value(other);
    return value && entry.get_violation(*value) > 0 &&
           is_significantly_positive(
               estimate_field_gain(*entry.field, entry.is_lower_bound, own, other, tail));
  });
}

/// Whether `current` loses records that `candidate` keeps, so that it is not exactly-once either.
bool has_fewer_lost_records(const StrategyResult& candidate, const StrategyResult& current) {
  return std::ranges::any_of(compare_losses(candidate, current, {Loss::failed_jobs, Loss::dropped_input}),
                             &LossComparison::is_lower);
}

/// The protection time that the comparison's leader saves, if that is the only material difference.
std::optional<Estimate> estimate_protection_gain(const PairedComparison& comparison, const Goal& goal,
                                                 double tail) {
  if (comparison.has_availability_gap() || !comparison.time_saved ||
      std::abs(comparison.time_saved->value) >= goal.negligible_lag.value())
    return std::nullopt;
  const auto saved =
      estimate_paired_difference(*comparison.other, *comparison.leader, "protection_core_s", tail);
  const double threshold =
      comparison.leader->get_mean_or_zero("cluster_core_s") * negligible_protection_share;
  return saved && std::abs(saved->value) > threshold ? saved : std::nullopt;
}

/// Positive if the comparison's leader is better.
std::optional<Estimate> estimate_objective_gain(const PairedComparison& comparison, const Goal& goal,
                                                double tail) {
  if (goal.objective == nullptr)
    return estimate_protection_gain(comparison, goal, tail).or_else([&] { return comparison.get_gain(); });
  const auto difference = goal.objective->estimate_gap(*comparison.leader, *comparison.other, tail);
  return difference && !goal.maximize ? difference->get_negated_estimate() : difference;
}

}  // namespace

double Requirement::get_violation(double value) const {
  const double violation = is_lower_bound ? bound - value : value - bound;
  return violation > 1e-12 * std::abs(bound) ? violation : 0;
}

bool Requirement::is_significantly_met(const StrategyResult& result) const {
  const auto estimate = field->get_estimate(result);
  return estimate && get_violation(is_lower_bound ? estimate->low : estimate->high) == 0;
}

bool Requirement::is_significantly_missed(const StrategyResult& result) const {
  const auto estimate = field->get_estimate(result);
  return !estimate ||
         (estimate->has_interval() && get_violation(is_lower_bound ? estimate->high : estimate->low) > 0);
}

double Goal::compute_violation(const StrategyResult& result) const {
  double total = 0;
  for (const Requirement& requirement : requirements) {
    const auto estimate = requirement.field->get_estimate(result);
    if (!estimate) return HUGE_VAL;
    const double worse_end = requirement.is_lower_bound ? estimate->low : estimate->high;
    const double value = is_conservative ? worse_end : estimate->value;
    total += requirement.get_violation(value) / (requirement.bound == 0 ? 1 : std::abs(requirement.bound));
  }
  return total;
}

int Goal::get_min_runs(const Scenario& scenario) const {
  double runs = 1;
  const auto update_min_runs = [&](const Field* field) {
    if (field == nullptr || field->order == nullptr) return;
    const double values_per_run =
        field->metric.starts_with("job_") ? static_cast<double>(scenario.workload.jobs.size()) : 1;
    runs = std::max(runs, std::round(1 / (1 - field->order->level)) / values_per_run);
  };
  update_min_runs(objective);
  for (const Requirement& requirement : requirements) update_min_runs(requirement.field);
  return static_cast<int>(std::ceil(runs));
}

const Field& Goal::get_primary_field(const Scenario& scenario) const {
  if (objective != nullptr) return *objective;
  if (const std::optional<Stream>& stream = scenario.workload.stream)
    return get_field(stream->lag_objective ? "availability.mean" : "visible_lag_s.mean");
  return get_field(scenario.workload.jobs.size() > 1 ? "job_latency_s.mean" : "completion_s.mean");
}

Goal make_goal(const ScenarioFile& file) {
  const GoalText& text = file.goal;
  try {
    Goal goal{.maximize = text.maximize.has_value()};
    if (const std::optional<Stream>& stream = file.scenario.workload.stream)
      goal.negligible_lag = stream->lag_objective.value_or(0_s) * negligible_lag_share;
    if (const auto& name = goal.maximize ? text.maximize : text.minimize)
      goal.objective = &parse_goal_field(*name, file.scenario.valuation);
    for (const std::string& entry : text.constraints)
      goal.requirements.push_back(parse_requirement(entry, file.scenario.valuation));
    return goal;
  } catch (const InputError& error) {
    throw error.add_context(text.location, "goal");
  }
}

LossSet find_permitted_losses(const Goal& goal, const StrategyResult& first, const StrategyResult& second) {
  LossSet permitted;
  const auto permit_loss = [&](const Field& field) {
    if (const auto loss = find_measured_loss(field, first, second)) permitted.insert(*loss);
  };
  if (goal.objective != nullptr) permit_loss(*goal.objective);
  for (const Requirement& requirement : goal.requirements) {
    // A lower bound on a share of successes, or an upper bound on a metric, limits the loss.
    if (requirement.is_lower_bound == (requirement.field->share != nullptr)) permit_loss(*requirement.field);
  }
  return permitted;
}

std::vector<LossComparison> find_regressions(const StrategyResult& candidate, const StrategyResult& current,
                                             const Goal& goal) {
  // A requirement permits a loss only within its bound.
  Goal met_goal = goal;
  std::erase_if(met_goal.requirements, [&](const Requirement& entry) {
    const auto value = entry.field->get_value(candidate);
    return !value || entry.get_violation(*value) > 0;
  });
  const LossSet permitted = find_permitted_losses(met_goal, candidate, current);
  std::vector<LossComparison> losses = compare_losses(candidate, current, permitted);
  for (const LossComparison& entry : compare_duplicates(candidate, current, permitted)) {
    if (entry.other_mean == 0 && !has_fewer_lost_records(candidate, current)) losses.push_back(entry);
  }
  std::erase_if(losses, [](const LossComparison& entry) { return !entry.may_be_higher; });
  return losses;
}

bool has_apparent_gain(const StrategyResult& candidate, const StrategyResult& current, const Goal& goal,
                       const Scenario& scenario) {
  const PairedComparison comparison = compare_results(candidate, current);
  const auto is_positive = [](const std::optional<Estimate>& gain) { return gain && gain->value > 0; };
  const Field& primary = goal.get_primary_field(scenario);
  return is_positive(comparison.time_saved) ||
         is_positive(estimate_field_gain(primary, goal.is_maximized(scenario), candidate, current)) ||
         goal.compute_violation(candidate) < goal.compute_violation(current) ||
         std::ranges::any_of(comparison.losses, &LossComparison::is_lower);
}

double get_shared_tail(std::size_t comparison_count) {
  return 2 * tail_probability / static_cast<double>(std::max<std::size_t>(2, comparison_count));
}

Advantage compute_advantage(const StrategyResult& own, const StrategyResult& other, const Goal& goal,
                            double tail) {
  const double own_violation = goal.compute_violation(own);
  const double other_violation = goal.compute_violation(other);
  if (own_violation > other_violation) return {};

  const PairedComparison comparison =
      compare_results(own, other, tail, find_permitted_losses(goal, own, other));
  const auto gain = estimate_objective_gain(comparison, goal, tail);
  const bool has_significant_gain = is_significantly_positive(gain);
  Advantage advantage{.has_higher_loss = comparison.has_higher_loss,
                      .is_deterministic = own.is_single_deterministic_run()};
  if (own_violation < other_violation) {
    advantage.is_better = true;
    advantage.has_evidence = has_significant_gain || comparison.is_significantly_safer ||
                             has_requirement_gain(own, other, goal, tail);
  } else if (comparison.is_safer || comparison.is_less_safe) {
    advantage.is_better = comparison.is_safer;
    advantage.has_evidence =
        comparison.is_safer && (comparison.is_significantly_safer || has_significant_gain);
    advantage.by_losses = true;
  } else if (gain) {
    advantage.is_better = gain->value > 0;
    advantage.has_evidence = has_significant_gain;
  } else {
    // A result with a value beats one without.
    advantage.is_better =
        goal.objective != nullptr && goal.objective->get_value(own) && !goal.objective->get_value(other);
    advantage.has_evidence = advantage.is_better;
  }
  return advantage;
}

std::optional<Estimate> estimate_gain(const StrategyResult& own, const StrategyResult& other,
                                      const Goal& goal, const Scenario& scenario) {
  if (goal.objective == nullptr && !scenario.workload.stream) return compare_results(own, other).time_saved;
  return estimate_field_gain(goal.get_primary_field(scenario), goal.is_maximized(scenario), own, other);
}

std::size_t find_best_index(std::span<const StrategyResult* const> candidates, const Goal& goal) {
  return select_best_candidate(candidates, [&](const StrategyResult& own, const StrategyResult& other) {
    return compute_advantage(own, other, goal).is_better;
  });
}

std::vector<std::size_t> find_ties(std::span<const StrategyResult* const> candidates, std::size_t best,
                                   const Goal& goal) {
  // Any of the others might have beaten the true best by chance.
  const double tail = get_shared_tail(candidates.size() - 1);
  std::vector<std::size_t> ties;
  for (std::size_t other = 0; other < candidates.size(); ++other) {
    const Advantage advantage = compute_advantage(*candidates[best], *candidates[other], goal, tail);
    if (other != best && !advantage.has_evidence && !(advantage.is_better && advantage.is_deterministic))
      ties.push_back(other);
  }
  return ties;
}

}  // namespace faultline
