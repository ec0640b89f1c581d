#pragma once

#include <string>

#include "sim/core/units.hpp"

namespace faultline {

/// The shortest text that parses back to `number`. Unlike std::format, it writes 100000 and not 1e+05.
std::string format_exact(double number);

/// Rounded for display: "250 ms", "12.3 s", "4 min 10 s", "2 h 5 min", "3 d 4 h".
std::string format_duration(Seconds time);
/// Rounded for display: "512 B", "1.5 GiB".
std::string format_size(Bytes size);

/// In scenario syntax, with four significant digits: "14.2h", "1.5GiB".
std::string format_duration_literal(Seconds time);
std::string format_size_literal(Bytes size);

}  // namespace faultline
