#pragma once

#include "models/runtime/engine.hpp"

namespace faultline {

EngineType make_trino_engine();

}  // namespace faultline
