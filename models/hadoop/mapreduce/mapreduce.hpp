#pragma once

#include "models/runtime/engine.hpp"

namespace faultline {

EngineType make_mapreduce_engine();

}  // namespace faultline
