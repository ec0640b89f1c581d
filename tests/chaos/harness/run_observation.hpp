#pragma once

#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "sim/faults/faults.hpp"
#include "sim/kernel/event_log.hpp"
#include "sim/kernel/hosts.hpp"
#include "sim/resources/resource_solver.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::chaos {

/// Everything that is observable about one simulation from outside its engine.
struct RunObservation {
  /// One thread, in core-seconds, or one transfer, in bytes.
  struct Demand {
    Route route;
    double amount = 0;
  };
  /// A flow's endpoints and demands.
  struct ObservedFlow {
    std::vector<Endpoint> endpoints;
    std::optional<WorkUnit> unit;
    Fraction from = 0;  ///< its initial progress
    std::vector<Demand> demands{};

    int count_threads(NodeId node) const;
  };
  /// An interval in which a flow completed `fraction` of its load.
  struct ProgressInterval {
    std::size_t flow_index = 0;
    Seconds since;
    Seconds until;
    Fraction fraction = 0;
  };
  /// An interval in which no host changed.
  struct Epoch {
    Seconds since;
    IdVector<NodeId, HostState> hosts;
    std::set<std::pair<NodeId, NodeId>> partitioned_pairs;  ///< each pair in both orders
  };

  const Scenario* scenario = nullptr;
  EventLog event_log;
  std::vector<ObservedFlow> flows;
  std::vector<ProgressInterval> intervals;
  std::vector<Epoch> epochs;  ///< the first begins at time 0, and only the last may be empty

  const Strategy& get_strategy() const { return scenario->strategies.front(); }
  /// The value of one of the engine's keys, unless it is unset or the engine has no such key.
  std::optional<Value> find_setting(std::string_view key) const;
  template <class T>
  T get_setting_or(std::string_view key, T fallback) const {
    const std::optional<Value> value = find_setting(key);
    return value ? std::get<T>(*value) : fallback;
  }
  /// Whether the enumerated `key` is set to `choice`.
  bool has_choice(std::string_view key, std::string_view choice) const;
  const Epoch& find_epoch(Seconds time) const;
  std::span<const Epoch> find_epochs(const ProgressInterval& interval) const;
};

/// Simulates the first run of the first strategy. `solver` cannot be used again.
RunObservation collect_observation(ResourceSolver& solver, const Scenario& scenario, FaultSelection faults);

}  // namespace faultline::chaos
