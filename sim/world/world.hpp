#pragma once

#include <memory>
#include <utility>

#include "sim/faults/attempt_faults.hpp"
#include "sim/faults/faults.hpp"
#include "sim/kernel/event_log.hpp"
#include "sim/kernel/kernel.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

class FaultInjector;
class ResourceSolver;
class FlowManager;

/// One run: the cluster, its clock, its faults and its event log. Faults that are active at the start have
/// already been applied when the constructor returns.
class World : public Kernel {
 public:
  World(ResourceSolver& solver, const Scenario& scenario, RunId run, FaultSelection faults);
  ~World();

  const AttemptFaults& get_attempt_faults() const { return attempt_faults_; }
  FlowManager& get_flow_manager() { return *flow_manager_; }
  /// Implicit, so that a Flow is constructed from a World while sim/resources does not depend on this class.
  operator FlowManager&() { return *flow_manager_; }  // NOLINT(google-explicit-constructor)

  void account_work(JobId job, WorkOutcome outcome, ResourceUsage usage);
  /// Accounts one work unit, or its attempt on `node`, so that reports can show where it ran.
  void account_work(WorkUnit unit, WorkOutcome outcome, ResourceUsage usage, std::optional<NodeId> node = {});
  void increment_counter(Counter counter) { record_event(event::CounterIncremented{counter}); }

  /// Returns after stop(), or at the horizon.
  void run();
  void stop();
  EventLog take_event_log() { return std::move(get_event_log()); }

 private:
  ResourceSolver& solver_;
  AttemptFaults attempt_faults_;
  std::unique_ptr<FlowManager> flow_manager_;
  std::unique_ptr<FaultInjector> injector_;
  bool stopped_ = false;
};

}  // namespace faultline
