#pragma once

#include <string>
#include <vector>

#include "analysis/experiment/study.hpp"

namespace faultline {

/// The axes of a search. A key without values gets all its choices, or a wide range around its current value.
/// If `axes` is empty, each strategy gets its engine's default tuning keys. Throws InputError.
std::vector<AxisText> complete_axes(std::vector<AxisText> axes, const ScenarioSource& source,
                                    const ScenarioFile& base);

/// Removes the environment axes, which a search must not optimize. Returns a note for each.
std::vector<Diagnostic> remove_environment_axes(std::vector<AxisText>& axes);

/// A warning for each axis that is a failure timeout, if a point has no fault that a short timeout would
/// mistake for a crash.
std::vector<std::string> list_timeout_warnings(const Study& study);

/// False if the axis is an engine key of other strategies only.
bool affects_strategy(const Study& study, std::size_t axis_index, std::size_t strategy);
/// An axis for one strategy: an engine's key becomes STRATEGY:KEY, with that strategy's current value.
Axis get_strategy_axis(const Study& study, std::size_t axis_index, std::size_t strategy);

/// The values of one axis that a search may try.
struct Dimension {
  std::size_t axis = 0;
  std::vector<std::string> values;
  bool is_ordered = false;
  std::optional<int> current{};  ///< the index of the scenario's value, if it is in `values`
};

/// The dimensions that affect `strategy`. A range without steps is finely subdivided.
std::vector<Dimension> make_dimensions(const Study& study, std::size_t strategy);

}  // namespace faultline
