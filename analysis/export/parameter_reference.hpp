#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/catalog.hpp"

namespace faultline {

/// Keys that are listed together: those of an engine, or of one section of a scenario.
struct KeyGroup {
  std::string name;
  std::string summary;
  std::vector<const Parameter*> parameters;
};

/// The keys of the engine or section named `topic`, else those that contain it; all if it is empty. Throws
/// InputError if there are none.
std::vector<KeyGroup> find_keys(EngineCatalog catalog, std::string_view topic);

std::string format_keys_text(const std::vector<KeyGroup>& groups);
std::string format_keys_markdown(const std::vector<KeyGroup>& groups);

}  // namespace faultline
