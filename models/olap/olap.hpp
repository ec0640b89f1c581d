#pragma once

#include "models/runtime/engine.hpp"

namespace faultline {

/// A distributed query engine with pipelined stages.
EngineType make_olap_engine();

}  // namespace faultline
