#pragma once

#include <set>
#include <string>
#include <string_view>

#include "sim/scenario/catalog.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace faultline {

/// Completions of the last token of `line`. Empty for a file name, which the shell completes.
std::set<std::string> find_completions(const CLI::App& app, EngineCatalog catalog, std::string_view line);

}  // namespace faultline
