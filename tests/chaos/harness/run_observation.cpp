#include "tests/chaos/harness/run_observation.hpp"

#include <algorithm>
#include <unordered_map>

#include "sim/resources/flow_manager.hpp"
#include "tests/support/engines.hpp"

namespace faultline::chaos {
namespace {

class ObservationRecorder final : public FlowObserver {
 public:
  ObservationRecorder(World& world, RunObservation& observation)
      : world_(world),
        observation_(observation),
        subscription_(world.get_hosts(),
                      [this](NodeId /*host*/, const HostState& /*before*/) { record_host_states(); }) {
    world.get_flow_manager().set_observer(*this);
    record_host_states();
  }

  void handle_flow_start(const Flow& flow, std::span<const Endpoint> endpoints,
                         std::optional<WorkUnit> unit) override {
    flow_indices_[&flow] = observation_.flows.size();
    observation_.flows.push_back({{endpoints.begin(), endpoints.end()}, unit, flow.get_progress()});
  }
  void handle_demand(const Route& route, double amount) override {
    observation_.flows.back().demands.push_back({route, amount});
  }
  void handle_progress(const Flow& flow, Seconds since, Fraction fraction) override {
    if (fraction > 0)
      observation_.intervals.push_back({flow_indices_.at(&flow), since, world_.now(), fraction});
  }

 private:
  void record_host_states() {
    std::vector<RunObservation::Epoch>& epochs = observation_.epochs;
    if (!epochs.empty() && epochs.back().since == world_.now()) epochs.pop_back();
    RunObservation::Epoch& epoch = epochs.emplace_back();
    epoch.since = world_.now();
    const Hosts& hosts = world_.get_hosts();
    const IdRange<NodeId> all_hosts{world_.cluster().get_host_count()};
    for (const NodeId host : all_hosts) {
      epoch.hosts.add(hosts[host]);
      if (!hosts.has_partition()) continue;
      for (const NodeId other : all_hosts) {
        if (!hosts.is_connected(host, other)) epoch.partitioned_pairs.emplace(host, other);
      }
    }
  }

  World& world_;
  RunObservation& observation_;
  std::unordered_map<const Flow*, std::size_t> flow_indices_;
  Hosts::Subscription subscription_;
};

const Parameter* find_engine_parameter(const Strategy& strategy, std::string_view key) {
  return find_parameter(
      std::ranges::find(get_engine_catalog(), strategy.engine, &EngineSchema::name)->parameters, key);
}

}  // namespace

int RunObservation::ObservedFlow::count_threads(NodeId node) const {
  return static_cast<int>(std::ranges::count(demands, Route{node, Port::cores}, &Demand::route));
}

std::optional<Value> RunObservation::find_setting(std::string_view key) const {
  const Parameter* parameter = find_engine_parameter(get_strategy(), key);
  return parameter ? get_strategy().settings.resolve_value(*parameter) : std::nullopt;
}

bool RunObservation::has_choice(std::string_view key, std::string_view choice) const {
  const std::optional<Value> value = find_setting(key);
  return value && value == parse_value(*find_engine_parameter(get_strategy(), key), choice);
}

const RunObservation::Epoch& RunObservation::find_epoch(Seconds time) const {
  return *(std::ranges::upper_bound(epochs, time, {}, &Epoch::since) - 1);
}

std::span<const RunObservation::Epoch> RunObservation::find_epochs(const ProgressInterval& interval) const {
  // A zero-length interval may precede or follow a host change at the same time.
  if (interval.until <= interval.since) return {};
  return {&find_epoch(interval.since),
          std::to_address(std::ranges::lower_bound(epochs, interval.until, {}, &Epoch::since))};
}

RunObservation collect_observation(ResourceSolver& solver, const Scenario& scenario, FaultSelection faults) {
  RunObservation observation;
  observation.scenario = &scenario;
  World world{solver, scenario, RunId{0}, faults};
  ObservationRecorder recorder{world, observation};
  observation.event_log = get_test_engines().simulate_in_world(world, scenario, observation.get_strategy());
  return observation;
}

}  // namespace faultline::chaos
