#pragma once

#include "models/simulate.hpp"
#include "sim/world/world.hpp"

namespace faultline {

/// The built-in engines. A test may replace them, in a child process.
inline EngineRegistry& get_test_engines() {
  static EngineRegistry engines;
  return engines;
}

inline EngineCatalog get_engine_catalog() { return get_test_engines().get_catalog(); }

}  // namespace faultline
