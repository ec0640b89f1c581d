#include "analysis/export/json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/experiment/confidence.hpp"
#include "analysis/metrics/metric.hpp"
#include "analysis/metrics/verdict.hpp"
#include "analysis/report/advice.hpp"
#include "analysis/report/fit_report.hpp"
#include "analysis/report/sweep.hpp"

namespace faultline {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

std::string dump_report_json(const Json& json) {
  constexpr bool ascii_only = true;  // so that names cannot inject terminal escape sequences
  return json.dump(2, ' ', ascii_only, Json::error_handler_t::replace) + '\n';
}

Json make_interval_json(const Estimate& estimate) { return {estimate.low, estimate.high}; }

Json make_mean_json(const std::optional<Estimate>& mean) {
  return mean ? Json{{"mean", mean->value}, {"ci95", make_interval_json(*mean)}} : Json{};
}

/// JSON has no infinity, so an infinite time is written as null.
Json make_summary_json(const std::optional<Summary>& summary) {
  if (!summary) return nullptr;
  Json json = make_mean_json(summary->mean);
  Json withheld;
  for (const OrderField& field : order_fields) {
    const std::optional<double> value = *summary.*field.value;
    json[field.name] = value ? Json(*value) : Json{};
    if (!value) withheld.push_back(field.name);
  }
  if (!withheld.is_null()) json["withheld"] = withheld;
  return json;
}

Json make_result_json(const StrategyResult& result, const Scenario& scenario) {
  Json json{{"runs", result.get_run_count()}};
  for (const OutcomeField& field : outcome_fields) json[field.name] = result.count_runs(field.outcome);
  json["weighted"] = result.is_weighted();
  for (const ShareField& field : share_fields) {
    const auto share = field.estimate(result);
    json[std::string{field.name} + "_share"] = share ? Json(share->value) : Json{};
    json[std::string{field.name} + "_ci95"] = share ? make_interval_json(*share) : Json{};
  }
  json["causes"] = Json::array();
  for (const auto& [cause, runs, jobs, probability] : result.count_causes()) {
    json["causes"].push_back({{"outcome", to_string(cause.outcome)},
                              {"cause", cause.text},
                              {"runs", runs},
                              {"jobs", jobs},
                              {"chance", probability}});
  }
  for (const Metric& metric : get_all_metrics())
    json[metric.name] = make_summary_json(result.get_summary(metric.name));
  if (has_unsampled_fault(result, scenario)) json["unseen_fault"] = true;
  for (const Strategy& strategy : scenario.strategies) {
    if (strategy.name == result.name && !strategy.settings.auto_values.empty())
      json["auto"] = strategy.settings.auto_values;
  }
  return json;
}

/// The paired difference of each other strategy minus `leader`.
Json make_differences_json(const StrategyResult& leader, std::span<const StrategyResult> results) {
  Json json = Json::object();
  for (const StrategyResult& other : results) {
    if (&other == &leader) continue;
    json[other.name]["success_share"] =
        make_mean_json(get_field("success_share").estimate_gap(other, leader));
    for (const Metric& metric : get_all_metrics()) {
      if (const auto gap = estimate_paired_difference(other, leader, metric.name))
        json[other.name][metric.name] = make_mean_json(gap);
    }
  }
  return json;
}

void add_strategies(Json& json, const Study& study, const PointResult& point) {
  const std::vector<StrategyResult>& results = point.strategies;
  for (const StrategyResult& result : results)
    json["strategies"][result.name] = make_result_json(result, study.points[point.point].scenario);
  if (results.size() < 2) return;
  const PairedComparison comparison = find_deciding_comparison(results);
  json["leader"] = comparison.leader->name;
  json["decided"] = comparison.is_decided();
  json["differences"] = make_differences_json(*comparison.leader, results);
}

Json make_overrides_json(const Study& study, std::span<const std::string> values) {
  Json json = Json::object();
  for (const Override& change : study.get_point_overrides(values)) json[change.key] = change.value;
  return json;
}

Json make_snippets_json(std::span<const Snippet> snippets) {
  Json json = Json::object();
  for (const Snippet& snippet : snippets) json[snippet.file.empty() ? "flags" : snippet.file] = snippet.text;
  return json;
}

Json make_regressions_json(std::span<const LossComparison> regressions) {
  Json json = Json::object();
  for (const LossComparison& entry : regressions)
    json[get_loss_name(entry.loss)] = {{"mean", entry.own_mean}, {"current", entry.other_mean}};
  return json;
}

Json make_top_json(const Sweep& sweep, const Ranking& ranking, const TopCandidates& top) {
  const auto make_candidate_json = [&](Candidate candidate) {
    const bool is_on_grid = sweep.get_point(candidate).role != PointRole::reference;
    return Json{{"point", is_on_grid ? Json(candidate.point) : Json{}},
                {"set", make_overrides_json(sweep.study, sweep.get_values(candidate))},
                {"strategy", sweep.get_result(candidate).name}};
  };
  Json json = make_candidate_json(top.best);
  json["meets_requirements"] = top.meets_requirements;
  json["significant"] = top.is_significant;
  json["is_current"] = top.best == top.current;
  json["level"] = Json::array();
  for (const Candidate candidate : top.ties) json["level"].push_back(make_candidate_json(candidate));
  json["rejected"] = Json::array();
  for (const auto& [candidate, regressions, has_gain] : top.rejected) {
    Json item = make_candidate_json(candidate);
    item["apparent_gain"] = has_gain;
    item["losses"] = make_regressions_json(regressions);
    json["rejected"].push_back(std::move(item));
  }
  json["snippets"] = make_snippets_json(
      make_winner_snippets(sweep.study, sweep.results, ranking.by_strategy[top.best.strategy]));
  return json;
}

void add_ranking(Json& json, const Sweep& sweep, const Ranking& ranking) {
  json["best"] = make_top_json(sweep, ranking, ranking.overall);
  for (const TopCandidates& top : ranking.by_strategy)
    json["best_by_strategy"][sweep.get_result(top.best).name] = make_top_json(sweep, ranking, top);
}

void add_points(Json& json, const Study& study, const StudyResults& results) {
  json["points"] = Json::array();
  for (const PointResult& point : results.points) {
    Json item{{"set", make_overrides_json(study, study.points[point.point].values)}};
    add_strategies(item, study, point);
    const bool is_on_grid = study.points[point.point].role != PointRole::reference;
    json[is_on_grid ? "points" : "reference_points"].push_back(std::move(item));
  }
  if (results.points.empty()) return;
  const Sweep sweep{study, results};
  const SweepAnalysis& findings = sweep.findings;
  add_ranking(json, sweep, findings.all);
  for (const Ranking& ranking : findings.by_environment) {
    Json item{{"set", make_overrides_json(study, ranking.environment)}};
    add_ranking(item, sweep, ranking);
    json["by_circumstances"].push_back(std::move(item));
  }
  for (const std::string& warning : list_timeout_warnings(study)) json["warnings"].push_back(warning);
  json["no_effect"] = Json::array();
  for (const std::size_t axis : findings.ineffective_axes) json["no_effect"].push_back(study.axes[axis].key);
  json["break_even"] = Json::array();
  const std::vector<Strategy>& strategies = study.base.scenario.strategies;
  for (const Crossing& crossing : findings.crossings) {
    json["break_even"].push_back({{"key", study.axes[crossing.axis].key},
                                  {"set", make_overrides_json(study, crossing.others)},
                                  {"value", crossing.value},
                                  {"ci95", crossing.safer ? Json{} : Json{crossing.low, crossing.high}},
                                  {"safer", crossing.safer ? Json(strategies[*crossing.safer].name) : Json{}},
                                  {"better_below", strategies[crossing.better_below].name},
                                  {"better_above", strategies[crossing.better_above].name}});
  }
}

/// A value for every key of the search. It is the current value if the point leaves the key unchanged.
Json make_tuned_values_json(const Study& study, const TuningResult& tuning,
                            std::span<const std::string> values) {
  Json json = Json::object();
  for (const std::size_t axis_index : tuning.axes) {
    const bool is_set = axis_index < values.size() && !values[axis_index].empty();
    const std::optional<std::string> value =
        is_set ? values[axis_index] : get_strategy_axis(study, axis_index, tuning.strategy).current;
    json[study.axes[axis_index].key] = value ? Json(*value) : Json{};
  }
  return json;
}

Json make_tuning_json(const Study& study, const StudyResults& results, const TuningResult& tuning) {
  const Confirmation search_winner = confirm_winner(study, results, tuning);
  const bool is_confirmed = search_winner.is_confirmed();
  const Confirmation advice =
      is_confirmed ? search_winner : confirm_winner(study, results, {.strategy = tuning.strategy});
  const Point& point = study.points[is_confirmed ? tuning.point : 0];
  Json json{{"set", make_tuned_values_json(study, tuning, point.values)},
            {"changed", is_confirmed},
            {"confirmed", is_confirmed},
            {"gain_in", advice.effective_goal.get_primary_field(study.base.scenario).name},
            {"gain", make_mean_json(advice.gain)},
            {"gain_share", advice.gain_share ? Json(*advice.gain_share) : Json{}},
            {"requirements", Json::array()},
            {"snippets", make_snippets_json(make_change_snippets(study, point.values, tuning.strategy))},
            {"rejected", Json::array()},
            {"settings_tried", tuning.search.settings_tried},
            {"search_runs", tuning.search.runs_made},
            {"current", make_result_json(*advice.current, study.points.front().scenario)},
            {"tuned", make_result_json(*advice.winner, point.scenario)}};
  const Goal goal = make_goal(study.base);
  for (const Requirement& requirement : goal.requirements) {
    json["requirements"].push_back(
        {{"require", requirement.text},
         {"met", Goal{.requirements = {requirement}}.compute_violation(*advice.winner) == 0},
         {"surely_met", requirement.is_significantly_met(*advice.winner)}});
  }
  for (const RejectedPoint& entry : measure_rejected_points(study, results, tuning))
    json["rejected"].push_back({{"set", make_tuned_values_json(study, tuning, entry.values)},
                                {"losses", make_regressions_json(entry.regressions)},
                                {"fresh_runs", entry.point.has_value()}});
  if (search_winner.is_change && !is_confirmed) {
    json["candidate"] = {
        {"set", make_tuned_values_json(study, tuning, study.points[tuning.point].values)},
        {"gain_in", search_winner.effective_goal.get_primary_field(study.base.scenario).name},
        {"gain", make_mean_json(search_winner.gain)},
        {"losses", make_regressions_json(search_winner.regressions)},
        {"result", make_result_json(*search_winner.winner, study.points[tuning.point].scenario)}};
  }
  return json;
}

Json make_missing_json(const Study& study, const StudyResults& results) {
  Json json{{"runs", results.missing_runs},
            {"of", results.planned_runs},
            {"shards", Json::array()},
            {"broken", Json::array()}};
  for (const Shard& shard : results.unfinished_shards) json["shards"].push_back(shard.to_string());
  for (const auto& [values, strategy, run, cause] : results.errors) {
    json["broken"].push_back({{"set", make_overrides_json(study, values)},
                              {"strategy", strategy},
                              {"run", run},
                              {"cause", cause}});
  }
  return json;
}

Json make_sample_json(const fit::SampleFit& sample) {
  if (sample.count == 0) return nullptr;
  Json json{{"count", sample.count},
            {"zeros", sample.zero_count},
            {"mean_s", sample.mean.value()},
            {"median_s", sample.median.value()},
            {"best", nullptr}};
  if (!sample.fits.empty()) json["best"] = fit::get_distribution_name(sample.get_best_fit().kind);
  for (const fit::FittedDistribution& dist : sample.fits) {
    Json& entry = json[fit::get_distribution_name(dist.kind)];
    if (dist.kind == DistributionKind::weibull) {
      entry = {
          {"shape", dist.shape},
          {"scale_s", dist.scale.value()},
          {"shape_ci95", {dist.shape - sample.get_shape_margin(), dist.shape + sample.get_shape_margin()}}};
    } else if (dist.kind == DistributionKind::lognormal) {
      entry = {{"mu", std::log(dist.scale.value())}, {"sigma", dist.shape}, {"median_s", dist.scale.value()}};
    }
    entry.update({{"mean_s", dist.get_mean().value()},
                  {"log_likelihood", dist.log_likelihood},
                  {"aic", dist.compute_aic()},
                  {"ks_distance", dist.ks_distance},
                  {"rejected", dist.rejected}});
  }
  return json;
}

}  // namespace

std::string format_json_report(const Study& study, const StudyResults& results) {
  Json json{{"format", format_version}};
  if (results.missing_runs > 0) json["missing"] = make_missing_json(study, results);
  if (!study.axes.empty()) {
    add_points(json, study, results);
  } else if (results.points.empty()) {
    json["strategies"] = Json::object();
  } else {
    add_strategies(json, study, results.points.front());
  }
  return dump_report_json(json);
}

std::string format_json_report(const Study& study, const StudyResults& results,
                               std::span<const TuningResult> searches) {
  std::size_t runs = results.planned_runs;
  for (const TuningResult& tuning : searches) runs += tuning.search.runs_made;
  Json json{{"format", format_version},
            {"objective", make_goal(study.base).get_primary_field(study.base.scenario).name},
            {"total_runs", runs}};
  for (const TuningResult& tuning : searches)
    json["strategies"][study.base.scenario.strategies[tuning.strategy].name] =
        make_tuning_json(study, results, tuning);
  return dump_report_json(json);
}

std::string fit::format_fit_json(const LogFit& fit) {
  Json json{{"failures", fit.failures},
            {"losses", fit.losses},
            {"nodes_named", fit.servers},
            {"span_s", fit.span.value()},
            {"gap", make_sample_json(fit.gap)},
            {"repair", make_sample_json(fit.repair)},
            {"per_node", nullptr},
            {"bursts",
             {{"window_s", burst_window.value()},
              {"count", fit.bursts.count},
              {"largest", fit.bursts.largest},
              {"share", fit.get_burst_share()},
              {"share_by_chance", fit.bursts.expected_share}}},
            {"faults", Json::array({Json::parse(format_fault_entry(fit))})}};
  if (const auto& node = fit.node)
    json["per_node"] = {{"fleet", node->fleet},
                        {"mtbf_s", node->mtbf.value()},
                        {"weibull_shape", node->shape ? Json(*node->shape) : Json()}};
  return json.dump(2) + '\n';
}

}  // namespace faultline
