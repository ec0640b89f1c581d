#include "analysis/experiment/space.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <ranges>

#include "analysis/experiment/reference.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/strategy_reader.hpp"
#include "sim/scenario/native_value.hpp"

namespace faultline {
namespace {

/// A key without a range is searched up to this factor above and below its current value.
constexpr double default_range_factor = 30;
constexpr int continuous_value_count = 49;

std::vector<std::string> get_default_values(const AxisText& axis, const ScenarioFile& base) {
  const KeyInfo key_info = find_key_info(base, axis.key);
  const auto make_error = [&] {
    return InputError{axis.location, std::format("values or a range are required, as in {}=A..B", axis.key),
                      DiagnosticCode::invalid_value, axis.key};
  };
  if (key_info.parameter == nullptr) throw make_error();
  const Parameter& parameter = *key_info.parameter;
  if (parameter.type == ValueType::flag) return {"false", "true"};
  const auto get_main_name = [](std::string_view choice) {
    return std::string{split_text(choice, '|').front()};
  };
  if (!parameter.choices.empty())
    return {std::from_range, parameter.choices | std::views::transform(get_main_name)};

  const AxisScale scale{&parameter, key_info.current_value.value_or("")};
  double middle = scale.parse_amount(key_info.current_value.value_or("")).value_or(0);
  if (middle <= 0 || std::isinf(middle)) {
    if (scale.get_type() != ValueType::duration) throw make_error();
    middle = 120;
  }
  const double min_value = std::max(scale.parse_amount(parameter.min).value_or(0),
                                    scale.get_type() == ValueType::count ? 1.0 : 0.0);
  const double from = std::max(middle / default_range_factor, min_value);
  const double to =
      std::min(middle * default_range_factor, scale.parse_amount(parameter.max).value_or(HUGE_VAL));
  return {std::format("{}..{}:log", scale.format_amount(from, from / 50), scale.format_amount(to, to / 50))};
}

/// An engine rejects a key that conflicts with its other settings, and diagnoses one that has no effect.
bool can_have_effect(const AxisText& text, const Parameter& parameter, const Strategy& strategy,
                     const ScenarioSource& source, const ScenarioFile& base) {
  const std::vector<std::string> values = make_axis(text, base).values;
  try {
    const ScenarioFile file = source.read_scenario(std::array{Override{text.key, values[values.size() / 2]}});
    return !has_no_effect(file.diagnostics, parameter.key, strategy.name);
  } catch (const InputError&) {
    return false;
  }
}

bool has_transient_faults(const Scenario& scenario) {
  return std::ranges::any_of(scenario.faults, [](const Fault& fault) {
    const auto* host_fault = std::get_if<HostFault>(&fault);
    return host_fault != nullptr &&
           (host_fault->kind == FaultKind::hang || host_fault->kind == FaultKind::partition);
  });
}

std::vector<AxisText> make_role_axes(TuningRole role, const ScenarioSource& source,
                                     const ScenarioFile& base) {
  std::vector<AxisText> axes;
  const auto location = SourceLocation::make_in_file(source.path);
  const std::vector<Strategy>& strategies = base.scenario.strategies;
  for (const Strategy& strategy : strategies) {
    for (const Parameter& parameter : reading::require_engine(base.catalog, strategy.engine).parameters) {
      if (parameter.role != role || !parameter.is_tuned_by_default) continue;
      const std::string key{parameter.key};
      AxisText axis{strategies.size() > 1 ? strategy.name + ':' + key : key, {}, location};
      axis.items = get_default_values(axis, base);
      if (can_have_effect(axis, parameter, strategy, source, base)) axes.push_back(std::move(axis));
    }
  }
  return axes;
}

/// Without hangs or partitions the shortest timeout always wins, so timeouts are then only a fallback.
std::vector<AxisText> make_default_axes(const ScenarioSource& source, const ScenarioFile& base) {
  std::vector<AxisText> axes = make_role_axes(TuningRole::checkpoint_interval, source, base);
  if (axes.empty() || has_transient_faults(base.scenario))
    axes.append_range(make_role_axes(TuningRole::detection_timeout, source, base));
  return axes;
}

Dimension make_dimension(const Study& study, std::size_t axis_index, std::size_t strategy) {
  const Axis axis = get_strategy_axis(study, axis_index, strategy);
  Dimension dimension{axis_index,
                      axis.is_continuous ? axis.make_spaced_values(continuous_value_count) : axis.values};
  std::vector<std::string>& values = dimension.values;
  std::multimap<std::optional<double>, std::string> by_amount;
  for (const std::string& value : values) by_amount.emplace(axis.scale.parse_amount(value), value);
  const auto is_current = [&](const std::string& value) { return axis.is_current(value); };
  const auto current = axis.current ? axis.scale.parse_amount(*axis.current) : std::nullopt;
  if (axis.is_continuous && current && current > by_amount.begin()->first &&
      current < by_amount.rbegin()->first && is_native_multiple(axis.scale.get_parameter(), *current) &&
      std::ranges::none_of(values, is_current))
    by_amount.emplace(current, axis.scale.format_amount(*current));
  dimension.is_ordered = !by_amount.contains(std::nullopt);
  if (dimension.is_ordered) values.assign_range(std::views::values(by_amount));
  const auto found = std::ranges::find_if(values, is_current);
  if (found != values.end()) dimension.current = static_cast<int>(found - values.begin());
  return dimension;
}

}  // namespace

std::vector<AxisText> complete_axes(std::vector<AxisText> axes, const ScenarioSource& source,
                                    const ScenarioFile& base) {
  for (AxisText& axis : axes) {
    if (axis.items.empty()) axis.items = get_default_values(axis, base);
  }
  if (axes.empty()) axes = make_default_axes(source, base);
  if (axes.empty()) throw InputError{"nothing to tune: specify keys with --vary KEY=A..B"};
  return axes;
}

std::vector<Diagnostic> remove_environment_axes(std::vector<AxisText>& axes) {
  std::vector<Diagnostic> notes;
  for (const AxisText& axis : axes) {
    if (!is_environment_key(axis.key)) continue;
    notes.emplace_back(
        DiagnosticCode::assumption, axis.key,
        axis.key +
            " is held at the scenario's value: it is a circumstance, not a setting. Use sweep to vary it");
  }
  std::erase_if(axes, [](const AxisText& axis) { return is_environment_key(axis.key); });
  return notes;
}

std::vector<std::string> list_timeout_warnings(const Study& study) {
  const bool has_trade_off = study.points.empty()
                                 ? has_transient_faults(study.base.scenario)
                                 : std::ranges::all_of(study.points, has_transient_faults, &Point::scenario);
  if (has_trade_off) return {};
  std::vector<std::string> warnings;
  for (const Axis& axis : study.axes) {
    const Parameter* parameter = find_key_info(study.base, axis.key).parameter;
    if (parameter == nullptr || parameter->role != TuningRole::detection_timeout) continue;
    warnings.push_back(
        axis.key +
        ": the scenario has no pauses or partitions, so a short timeout has no false positives. "
        "Add your cluster's pauses (\"kind\": \"hang\") before you reduce it");
  }
  return warnings;
}

bool affects_strategy(const Study& study, std::size_t axis_index, std::size_t strategy) {
  const KeyInfo key_info = find_key_info(study.base, study.axes[axis_index].key);
  return key_info.strategy_indices.empty() || std::ranges::contains(key_info.strategy_indices, strategy);
}

Axis get_strategy_axis(const Study& study, std::size_t axis_index, std::size_t strategy) {
  Axis axis = study.axes[axis_index];
  if (axis.key.contains(':') || axis.key.starts_with("strategies.")) return axis;
  const std::string key = study.base.scenario.strategies[strategy].name + ':' + axis.key;
  if (const KeyInfo key_info = find_key_info(study.base, key); !key_info.strategy_indices.empty()) {
    axis.key = key;
    axis.current = key_info.current_value;
  }
  return axis;
}

std::vector<Dimension> make_dimensions(const Study& study, std::size_t strategy) {
  std::vector<Dimension> dimensions;
  for (std::size_t axis = 0; axis < study.axes.size(); ++axis) {
    if (affects_strategy(study, axis, strategy)) dimensions.push_back(make_dimension(study, axis, strategy));
  }
  return dimensions;
}

}  // namespace faultline
