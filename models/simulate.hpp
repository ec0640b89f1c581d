#pragma once

#include <memory>
#include <span>
#include <vector>

#include "models/runtime/engine.hpp"
#include "sim/faults/faults.hpp"
#include "sim/kernel/event_log.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

class ResourceSolver;

/// The engines that scenarios can use. Immutable; copies share their contents.
class EngineRegistry {
 public:
  /// The built-in engines, then `custom_engines`. Throws std::invalid_argument for a duplicate name.
  explicit EngineRegistry(std::span<const EngineType> custom_engines);
  EngineRegistry();

  /// Valid while a copy of this registry exists; always, for a default-constructed one.
  EngineCatalog get_catalog() const { return contents_->schemas; }

  /// Runs one strategy once. A ResourceSolver can run only once, so call this in a forked process.
  EventLog simulate_run(ResourceSolver& solver, const Scenario& scenario, const Strategy& strategy, RunId run,
                        FaultSelection faults) const;
  /// Like simulate_run(), in a new `world` built from `scenario`, on which the caller may have set observers.
  EventLog simulate_in_world(World& world, const Scenario& scenario, const Strategy& strategy) const;

 private:
  struct Contents {
    std::vector<EngineType> types;
    std::vector<EngineSchema> schemas{};
  };
  std::shared_ptr<const Contents> contents_;
};

}  // namespace faultline
