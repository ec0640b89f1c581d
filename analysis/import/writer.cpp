#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "analysis/import/draft.hpp"
#include "analysis/import/json.hpp"
#include "analysis/report/fit_report.hpp"
#include "sim/core/format.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::import {
namespace {

using JsonParts = std::vector<std::string>;

/// Stages with more tasks get a distribution instead of a list of times, unless --all-tasks is given.
constexpr int max_listed_tasks = 64;

std::string format_member(std::string_view key, std::string_view value) {
  return std::format("{}: {}", quote_json(key), value);
}

void add_member(JsonParts& members, std::string_view key, std::string_view value) {
  members.push_back(format_member(key, value));
}

std::string format_time(Seconds time) { return '"' + format_duration_literal(time) + '"'; }

std::string indent_lines(std::string_view text, std::string_view indent) {
  return join_strings(split_text(text, '\n'), std::format("\n{}", indent));
}

/// One part per line.
std::string format_block(std::string_view brackets, const JsonParts& parts) {
  if (parts.empty()) return std::string{brackets};
  return std::format("{}\n  {}\n{}", brackets[0], indent_lines(join_strings(parts, ",\n"), "  "),
                     brackets[1]);
}

/// As many parts per line as fit.
std::string format_inline(std::string_view brackets, const JsonParts& parts) {
  constexpr std::size_t width = 92;
  std::string text{brackets[0]};
  for (const std::string& part : parts) {
    const std::size_t column = text.size() - (text.rfind('\n') + 1);
    if (&part != parts.data()) text += column + part.size() > width ? ",\n " : ", ";
    text += indent_lines(part, " ");
  }
  return text + brackets[1];
}

std::vector<Seconds> subtract_copy_time(std::vector<Seconds> times, Seconds copy_time) {
  for (Seconds& time : times) time = std::max(0_s, time - copy_time);
  return times;
}

/// Preserves the mean and variance of `times`, once `copy_time` is added back. A straggler that is an outlier
/// of the distribution is written as `skew`, which scales its copy time too.
void add_distribution(std::vector<Seconds> times, Seconds copy_time, std::size_t tasks, JsonParts& keys) {
  const auto get_moments = [](std::span<const Seconds> values) {
    const Seconds mean =
        std::accumulate(values.begin(), values.end(), 0_s) / static_cast<double>(values.size());
    double squares = 0;
    for (const Seconds value : values) squares += mean.is_positive() ? std::pow(value / mean, 2) : 1;
    return std::pair{mean, std::sqrt(std::max(0.0, std::log(squares / static_cast<double>(values.size()))))};
  };
  std::ranges::sort(times);
  const Seconds mean = get_moments(times).first;
  const auto [trimmed_mean, trimmed_sigma] = get_moments(std::span{times}.first(times.size() - 1));
  // In standard deviations.
  const double max_deviation = std::sqrt(2 * std::log(static_cast<double>(times.size())));
  // In a small sample, each time represents several tasks.
  const bool has_straggler =
      2 * times.size() > tasks &&
      times.back() > 2 * trimmed_mean * std::exp(trimmed_sigma * (max_deviation - trimmed_sigma / 2));
  Distribution distribution = Distribution::make_constant(std::max(0_s, mean - copy_time));
  const std::vector<Seconds> net_times = subtract_copy_time(times, copy_time);
  distribution.sigma = get_moments(std::span{net_times}.first(times.size() - (has_straggler ? 1 : 0))).second;
  if (distribution.sigma >= 0.01 && distribution.mean.is_positive())
    distribution.kind = DistributionKind::lognormal;
  add_member(keys, "task_time", fit::format_distribution(distribution));
  if (has_straggler)
    add_member(keys, "skew", std::format("{:.1f}", std::floor(10 * (times.back() / mean)) / 10));
}

std::string format_edge(const Edge& edge, const Job& job) {
  JsonParts keys{format_member("stage", quote_json(job.stages[edge.from].name))};
  if (edge.exchange == Exchange::broadcast) add_member(keys, "exchange", R"("broadcast")");
  if (edge.build) add_member(keys, "build", "true");
  return keys.size() == 1 ? quote_json(job.stages[edge.from].name) : format_inline("{}", keys);
}

std::string format_stage(StageId id, const DraftJob& job, bool lists_all_tasks) {
  const Stage& stage = job.stages[id];
  JsonParts keys{format_member("name", quote_json(stage.name)),
                 format_member("tasks", std::to_string(stage.tasks))};
  JsonParts edges;
  for (const Edge& edge : stage.from) edges.push_back(format_edge(edge, job));
  if (!edges.empty()) add_member(keys, "from", format_inline("[]", edges));
  if (stage.blocking) add_member(keys, "blocking", "true");
  if (stage.input.is_positive()) add_member(keys, "input", quote_json(format_size_literal(stage.input)));
  if (stage.output.is_positive()) add_member(keys, "output", quote_json(format_size_literal(stage.output)));
  if (stage.sink == Sink::client) add_member(keys, "sink", R"("client")");

  const Seconds copy_time = job.copy_times.contains(id) ? job.copy_times.at(id) : 0_s;
  const auto& logged_times = std::get<std::vector<Seconds>>(stage.task_time);
  const std::vector<Seconds> times = subtract_copy_time(logged_times, copy_time);
  const auto [shortest, longest] = std::ranges::minmax(times);
  if (format_time(shortest) == format_time(longest)) {
    add_member(keys, "task_time", format_time(shortest));
  } else if (lists_all_tasks || stage.tasks <= max_listed_tasks) {
    JsonParts list;
    for (int task = 0; task < stage.tasks; ++task) list.push_back(format_time(times[task % times.size()]));
    add_member(keys, "task_time", format_inline("[]", list));
  } else {
    add_distribution(logged_times, copy_time, stage.tasks, keys);
  }
  return format_inline("{}", keys);
}

std::string format_stages(const DraftJob& job, bool lists_all_tasks) {
  JsonParts stages;
  for (const StageId id : job.stages.get_ids()) stages.push_back(format_stage(id, job, lists_all_tasks));
  return format_member("stages", format_block("[]", stages));
}

std::string format_workload(const ScenarioDraft& draft, bool lists_all_tasks) {
  if (draft.is_stream) {
    const JsonParts stages{
        R"({"name": "spout", "tasks": 10, "rate": "1000/s", "record_size": "1kB", "record_time": "100us"})",
        R"({"name": "bolt", "from": ["spout"], "tasks": 10, "record_time": "400us", "sink": "flushing"})"};
    return R"({"duration": "1d", )" + format_member("stages", format_block("[]", stages)) + '}';
  }
  if (draft.swim_trace) return format_inline("{}", {format_member("trace", quote_json(*draft.swim_trace))});
  if (draft.jobs.size() == 1 && !draft.jobs.front().queued.is_positive())
    return '{' + format_stages(draft.jobs.front(), lists_all_tasks) + '}';
  JsonParts jobs;
  for (const DraftJob& job : draft.jobs) {
    JsonParts keys{format_member("name", quote_json(job.name))};
    add_member(keys, "submit", quote_json(format_exact(std::round(job.submit.value() * 1e3) / 1e3) + 's'));
    if (job.queued.is_positive()) add_member(keys, "queued", format_time(job.queued));
    keys.push_back(format_stages(job, lists_all_tasks));
    jobs.push_back('{' + join_strings(keys, ", ") + '}');
  }
  return '{' + format_member("jobs", format_block("[]", jobs)) + '}';
}

JsonParts format_settings(const std::vector<Setting>& settings) {
  JsonParts keys;
  for (const Setting& setting : settings) {
    const auto number = parse_number(setting.value);
    const bool is_literal = setting.value == "true" || setting.value == "false" ||
                            (number && format_exact(*number) == setting.value);
    add_member(keys, setting.key, is_literal ? setting.value : quote_json(setting.value));
  }
  return keys;
}

std::string format_cluster(const ScenarioDraft& draft) {
  const auto& [nodes, racks, cores] = draft.size;
  JsonParts keys;
  if (draft.platform) {
    add_member(keys, "platform", quote_json(*draft.platform));
  } else {
    add_member(keys, "racks", std::to_string(racks));
    add_member(keys, "nodes_per_rack", std::to_string(nodes / racks));
  }
  if (cores > 0) add_member(keys, "node", std::format(R"({{"cores": {}}})", cores));
  if (!draft.storage.empty())
    add_member(keys, "storage", format_inline("{}", format_settings(draft.storage)));
  return format_inline("{}", keys);
}

}  // namespace

std::string format_scenario(const ScenarioDraft& draft, bool lists_all_tasks) {
  JsonParts strategies;
  for (const auto& [engine, settings] : draft.engines) {
    JsonParts keys{format_member("engine", quote_json(engine))};
    if (!settings.empty()) add_member(keys, "config", format_block("{}", format_settings(settings)));
    add_member(strategies, engine, '{' + join_strings(keys, ", ") + '}');
  }
  JsonParts keys{format_member("name", quote_json(draft.name))};
  add_member(keys, "description", quote_json(draft.description));
  add_member(keys, "cluster", format_cluster(draft));
  if (!draft.faults.empty()) add_member(keys, "faults", format_block("[]", draft.faults));
  if (!strategies.empty()) add_member(keys, "strategies", format_block("{}", strategies));
  // The workload is the longest part, and the least often edited.
  add_member(keys, "workload", format_workload(draft, lists_all_tasks));
  return format_block("{}", keys) + '\n';
}

}  // namespace faultline::import
