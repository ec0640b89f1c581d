#pragma once

#include <vector>

#include "models/runtime/engine.hpp"

namespace faultline {

/// Runs the `faultline` command line; call it from `main`. Scenarios may use `custom_engines` in addition to
/// the built-in engines, in every command.
int run_program(int argc, char** argv, const std::vector<EngineType>& custom_engines = {});

}  // namespace faultline
