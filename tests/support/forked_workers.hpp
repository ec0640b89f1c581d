#pragma once

#include <functional>
#include <memory>

#include "analysis/execution/runner.hpp"
#include "analysis/execution/worker.hpp"
#include "tests/support/engines.hpp"

namespace faultline {

struct ForkedWorkerOptions {
  int jobs = 1;
  Simulator simulator = std::bind_front(&EngineRegistry::simulate_run, &get_test_engines());
};

/// Forks the workers from the test, so that they can call its simulator.
inline WorkerPool make_forked_workers(const ForkedWorkerOptions& options = {}) {
  const auto fork_worker = [simulator = options.simulator] {
    return std::make_unique<ChildProcess>(
        [&](const Channel& parent) { serve_requests(parent, get_engine_catalog(), simulator); });
  };
  return WorkerPool{{fork_worker, get_engine_catalog(), options.jobs}};
}

}  // namespace faultline
