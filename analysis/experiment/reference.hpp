#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/experiment/study.hpp"

namespace faultline {

/// Whether `key` belongs to the environment (a "circumstance" in the output): an input that a user does not
/// choose, such as a fault rate or a task time, or one that only changes the measurement, such as a price.
/// None of its values can be recommended.
bool is_environment_key(std::string_view key);
/// Whether any axis is not an environment axis.
bool has_setting_axis(const Study& study);

/// A point's values, with those of the settings left empty.
std::vector<std::string> get_environment(const Study& study, std::vector<std::string> values);

/// The values that one strategy has without the sweep.
class CurrentSettings {
 public:
  CurrentSettings(const Study& study, std::size_t strategy);

  /// The overrides that change this strategy from its current settings to the axis `values`.
  std::vector<Override> find_changes(std::span<const std::string> values) const;
  /// `values`, with those of environment axes and of other strategies' keys left empty.
  std::vector<std::string> select_own_values(std::vector<std::string> values) const;
  /// With its unit. Empty if the key is unset, or the axis is not a setting of this strategy.
  std::string get_value(std::size_t axis) const;

 private:
  std::vector<std::optional<Axis>> axes_;  ///< unset for environment axes and other strategies' keys
};

/// Adds a point with the current settings in each environment for which the grid has none.
void add_reference_points(Study& study);
/// The number of requested points, which excludes the added reference points.
std::size_t count_grid_points(const Study& study);

}  // namespace faultline
