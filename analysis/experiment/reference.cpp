#include "analysis/experiment/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <ranges>
#include <set>

#include "analysis/experiment/space.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline {

bool is_environment_key(std::string_view key) {
  constexpr auto environment_roots = std::to_array<std::string_view>(
      {"faults", "seed", "horizon", "sampling", "deadline", "node_hour_price"});
  // These keys set how the work is divided and delivered. The other workload keys define the work.
  constexpr auto workload_settings = std::to_array<std::string_view>(
      {"tasks", "nodes", "split_size", "bytes_per_reduce", "exchange", "build", "sink", "retention"});
  if (key.contains(':')) return false;
  const auto path = split_text(key, '.');
  if (path.empty()) return false;
  if (path.front() == "workload") return !std::ranges::contains(workload_settings, path.back());
  return std::ranges::contains(environment_roots, path.front());
}

bool has_setting_axis(const Study& study) {
  return !std::ranges::all_of(study.axes, is_environment_key, &Axis::key);
}

std::vector<std::string> get_environment(const Study& study, std::vector<std::string> values) {
  values.resize(study.axes.size());
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (!is_environment_key(study.axes[axis].key)) values[axis].clear();
  }
  return values;
}

CurrentSettings::CurrentSettings(const Study& study, std::size_t strategy) : axes_(study.axes.size()) {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!is_environment_key(study.axes[axis].key) && affects_strategy(study, axis, strategy))
      axes_[axis] = get_strategy_axis(study, axis, strategy);
  }
}

std::vector<Override> CurrentSettings::find_changes(std::span<const std::string> values) const {
  std::vector<Override> changes;
  for (const auto& [axis, value] : std::views::zip(axes_, values)) {
    if (axis && !value.empty() && !axis->is_current(value)) changes.push_back({axis->key, value, "--vary"});
  }
  return changes;
}

std::vector<std::string> CurrentSettings::select_own_values(std::vector<std::string> values) const {
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (!axes_[axis]) values[axis].clear();
  }
  return values;
}

std::string CurrentSettings::get_value(std::size_t axis) const {
  const std::optional<Axis>& setting = axes_[axis];
  if (!setting || !setting->current) return {};
  const ValueType type = setting->scale.get_type();
  const bool has_unit =
      type == ValueType::duration || type == ValueType::size || type == ValueType::bandwidth;
  const double amount = setting->scale.parse_amount(*setting->current).value_or(0);
  const bool is_bare_number =
      has_unit && parse_number(*setting->current) && amount > 0 && std::isfinite(amount);
  return is_bare_number ? setting->scale.format_amount(amount) : *setting->current;
}

void add_reference_points(Study& study) {
  if (!has_setting_axis(study)) return;
  const std::size_t strategy_count = study.base.scenario.strategies.size();
  std::map<std::vector<std::string>, std::set<std::size_t>> covered_strategies;
  for (std::size_t strategy = 0; strategy < strategy_count; ++strategy) {
    const CurrentSettings current{study, strategy};
    for (const Point& point : study.points) {
      std::set<std::size_t>& covered = covered_strategies[get_environment(study, point.values)];
      if (current.find_changes(point.values).empty()) covered.insert(strategy);
    }
  }
  for (const auto& [environment, covered] : covered_strategies) {
    if (covered.size() == strategy_count) continue;
    try {
      study.points.emplace_back(study.make_point(environment)).role = PointRole::reference;
    } catch (const InputError& error) {
      // An environment may be valid only with the varied settings, such as a fault in an added rack.
      study.base.diagnostics.emplace_back(
          DiagnosticCode::invalid_value, "",
          std::format("the current settings cannot be run for comparison: {}", error.what()));
    }
  }
  study.set_runs(study.runs);
}

std::size_t count_grid_points(const Study& study) {
  return study.points.size() -
         static_cast<std::size_t>(std::ranges::count(study.points, PointRole::reference, &Point::role));
}

}  // namespace faultline
