#include "tools/cli/arguments.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <format>
#include <ranges>

#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {
namespace {

Override parse_assignment(const std::string& assignment) {
  const std::size_t separator = assignment.find('=');
  if (separator == 0 || separator == std::string::npos)
    throw InputError{std::format("--set {}: expected KEY=VALUE, such as cluster.racks=8", assignment)};
  return {assignment.substr(0, separator), assignment.substr(separator + 1)};
}

void add_override(std::vector<Override>& overrides, std::string key,
                  const std::optional<std::string>& value) {
  if (value) overrides.push_back({std::move(key), *value});
}

std::optional<int> parse_small_count(std::string_view text) {
  const auto number = parse_number(text);
  if (!number || *number < 0 || *number > 1e7 || *number != std::floor(*number)) return std::nullopt;
  return static_cast<int>(*number);
}

Shard parse_shard(std::string_view text) {
  const std::vector<std::string_view> parts = split_text(text, '/');
  const auto number = parse_small_count(parts.front());
  const auto count = parse_small_count(parts.back());
  if (parts.size() != 2 || !number || !count || *count == 0 || *number > *count)
    throw InputError{std::format("--shard {}: expected K/N, with K from 1 to N", text)};
  return {*number == 0 ? *count : *number, *count};  // 0 maps to N, so zero-based numbering also works
}

std::optional<int> read_slurm_variable(const char* name) {
  const char* text = std::getenv(std::format("SLURM_ARRAY_TASK_{}", name).c_str());
  return text == nullptr ? std::nullopt : parse_small_count(text);
}

Shard get_slurm_shard() {
  const auto task = read_slurm_variable("ID");
  if (!task) return {};
  const int count = read_slurm_variable("COUNT").value_or(0);
  const int first = read_slurm_variable("MIN").value_or(0);
  const int step = std::max(1, read_slurm_variable("STEP").value_or(1));
  const int index = (*task - first) / step;
  const auto last = read_slurm_variable("MAX");
  if (count == 0 || index < 0 || index >= count || (last && (*last - first) / step != count - 1)) {
    throw InputError{
        "this Slurm job array is not one evenly spaced range, so its shard is unknown; use --shard K/N"};
  }
  return {index + 1, count};
}

}  // namespace

std::vector<Override> make_valuation_overrides(const Arguments& args) {
  std::vector<Override> overrides;
  add_override(overrides, "deadline", args.deadline);
  add_override(overrides, "node_hour_price", args.price);
  if (args.minimize || args.maximize) {
    overrides.push_back({"goal.minimize", args.minimize.value_or("null")});
    overrides.push_back({"goal.maximize", args.maximize.value_or("null")});
  }
  if (!args.require.empty()) overrides.push_back({"goal.require", "[]"});
  for (std::size_t index = 0; index < args.require.size(); ++index)
    overrides.push_back({std::format("goal.require.{}", index), args.require[index]});
  return overrides;
}

ScenarioInput make_scenario_input(const Arguments& args) {
  std::vector overrides(std::from_range, args.assignments | std::views::transform(parse_assignment));
  if (args.runs) overrides.push_back({"runs", std::to_string(*args.runs)});
  // An explicit --runs overrides the scenario's `precision`.
  if (args.runs || args.precision) overrides.push_back({"precision", args.precision.value_or("null")});
  add_override(overrides, "seed", args.seed);
  add_override(overrides, "sampling", args.sampling);
  overrides.append_range(make_valuation_overrides(args));
  return {.path = args.path, .overrides = std::move(overrides), .strategies = args.strategies};
}

StudyOptions make_search_options(const Arguments& args) {
  StudyOptions options = args.study;
  for (const std::string_view text : args.vary) {
    const std::size_t separator = text.find('=');
    AxisText& axis = options.axes.emplace_back(AxisText{
        std::string{trim_text(text.substr(0, separator))}, {}, SourceLocation::make_for_origin("--vary")});
    if (separator != std::string_view::npos) axis.items = split_values(text.substr(separator + 1));
  }
  return options;
}

StudyOptions make_grid_options(const Arguments& args) {
  StudyOptions options = make_search_options(args);
  if (options.output_directory) options.shard = args.shard ? parse_shard(*args.shard) : get_slurm_shard();
  return options;
}

}  // namespace faultline
