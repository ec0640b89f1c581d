#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace faultline {

/// The path of an external file, such as "data/...". If it is absent, reports a skip; the test should return.
std::optional<std::string> find_shared_file(std::string_view name);

}  // namespace faultline
