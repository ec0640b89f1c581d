#include "sim/world/world.hpp"

#include "sim/faults/fault_injector.hpp"
#include "sim/faults/rare_faults.hpp"
#include "sim/resources/flow_manager.hpp"
#include "sim/resources/resource_solver.hpp"
#include "sim/world/watchdog.hpp"

namespace faultline {

World::World(ResourceSolver& solver, const Scenario& scenario, RunId run, FaultSelection faults)
    : Kernel(scenario, run),
      solver_(solver),
      attempt_faults_(scenario.workload, get_hosts()),
      flow_manager_(std::make_unique<FlowManager>(solver, *this)) {
  injector_ = std::make_unique<FaultInjector>(*this, attempt_faults_, select_faults(scenario, run, faults));
}

World::~World() = default;

void World::account_work(JobId job, WorkOutcome outcome, ResourceUsage usage) {
  if (usage != ResourceUsage{}) record_event(event::WorkAccounted{job, outcome, usage});
}

void World::account_work(WorkUnit unit, WorkOutcome outcome, ResourceUsage usage,
                         std::optional<NodeId> node) {
  if (usage != ResourceUsage{}) record_event(event::WorkAccounted{unit.job, outcome, usage, unit, node});
}

void World::run() {
  Watchdog watchdog{Watchdog::compute_event_limit(get_scenario()), get_event_log(),
                    [this] { return flow_manager_->get_unmetered_work(); }};
  // The horizon is a timer, so that code which skips ahead to the next timer stops there too.
  Timer horizon{get_clock()};
  horizon.schedule_at(get_scenario().horizon, [] {});
  const auto handle_completion = [&](SolverFlowId flow) {
    get_clock().advance_to(solver_.get_time());
    flow_manager_->get_allocator().handle_flow_completion(flow);
    watchdog.count_event(now());
  };
  const auto process_timers = [&] {
    get_clock().advance_to(solver_.get_time());
    while (!stopped_ && !watchdog.has_expired() && get_clock().fire_next_timer()) watchdog.count_event(now());
    if (now() >= get_scenario().horizon || watchdog.has_expired()) stop();
    flow_manager_->get_allocator().flush_changes();
    return get_clock().get_next_due_time();
  };
  solver_.run_event_loop({handle_completion, process_timers});
  get_event_log().end = now();
}

void World::stop() {
  stopped_ = true;
  solver_.stop_event_loop();
}

}  // namespace faultline
