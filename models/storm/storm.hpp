#pragma once

#include "models/runtime/engine.hpp"

namespace faultline {

EngineType make_storm_engine();

}  // namespace faultline
