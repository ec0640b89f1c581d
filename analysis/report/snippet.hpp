#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/parser/reader.hpp"

namespace faultline {

/// Settings in the syntax of one configuration file of the real system.
struct Snippet {
  std::string file;  ///< "mapred-site.xml"; empty for scenario-only keys, which are given as flags
  std::string text;
};

/// `file` is the scenario that the changes apply to.
std::vector<Snippet> make_snippets(std::span<const Override> changes, const ScenarioFile& file);

}  // namespace faultline
