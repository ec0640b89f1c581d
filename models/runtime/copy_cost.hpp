#pragma once

#include <string_view>

#include "models/runtime/config_keys.hpp"
#include "sim/core/units.hpp"

// The CPU cost of protected bytes: checkpoints, spooled exchanges and stored shuffle output. Every engine
// pays it once when it writes such bytes, and once each time it reads them back. See
// Load::add_copy_compute().
namespace faultline {

/// An engine's key for the CPU time per GB. docs/validation.md has the measurement behind the default.
inline Parameter make_copy_overhead_key(std::string_view key, std::string_view help,
                                        std::string_view bare_unit = {}) {
  return make_overhead_key(key, "1.7s", help, bare_unit);
}

inline Work compute_copy_work(Seconds time_per_gigabyte, Bytes bytes) {
  return to_work(time_per_gigabyte * (bytes / Bytes{1e9}));
}

}  // namespace faultline
