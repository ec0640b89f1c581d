#pragma once

#include <span>
#include <string_view>

namespace faultline {

/// A failure model measured on a real cluster, for users with no failure log. Rates are per node or per rack,
/// or affect a share of the nodes, so a preset applies to any cluster size.
struct Preset {
  std::string_view name;
  std::string_view summary;
  std::string_view source;  ///< the citation and any additional assumptions
  std::string_view faults;  ///< a JSON array of fault entries
};

std::span<const Preset> get_failure_presets();

}  // namespace faultline
