#pragma once

#include "models/runtime/engine.hpp"

namespace faultline {

EngineType make_yarn_engine();

}  // namespace faultline
