#pragma once

#include <string>
#include <string_view>

#include "sim/scenario/network.hpp"

namespace faultline::platform {

/// Reads SimGrid's platform XML, version 4. Throws InputError naming the file and line.
Network read_network(std::string_view contents, const std::string& path);

}  // namespace faultline::platform
