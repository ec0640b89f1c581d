#pragma once

#include "models/runtime/engine.hpp"

namespace faultline {

EngineType make_spark_engine();

}  // namespace faultline
