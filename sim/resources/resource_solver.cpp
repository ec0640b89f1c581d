#include "sim/resources/resource_solver.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <simgrid/kernel/resource/Action.hpp>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
// In SimGrid 3.32 this header compiles only after the others.
#include <simgrid/version.h>

namespace faultline {
namespace {

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;
using simgrid::kernel::resource::Action;
using simgrid::kernel::resource::Model;

// The API differences between the supported SimGrid versions.
#if SIMGRID_VERSION < 40000
/// The first zone becomes the root zone automatically.
void attach_zone(s4u::Engine& /*engine*/, routing::NetZoneImpl& /*zone*/) {}
s4u::Host* add_host(s4u::NetZone& zone, const std::string& name) { return zone.create_host(name, 1.0); }
s4u::Link* add_link(s4u::NetZone& zone, const std::string& name, double rate) {
  return zone.create_link(name, rate);
}
#else
/// The engine creates its own root zone, which owns the models.
void attach_zone(s4u::Engine& engine, routing::NetZoneImpl& zone) {
  zone.set_parent(engine.get_netzone_root()->get_impl());
}
s4u::Host* add_host(s4u::NetZone& zone, const std::string& name) { return zone.add_host(name, 1.0); }
s4u::Link* add_link(s4u::NetZone& zone, const std::string& name, double rate) {
  return zone.add_link(name, rate);
}
#endif

/// Routes the next flow over the links that Topology chose. SimGrid's own zones route between hosts only,
/// so they cannot address a partial path, a disk or a set of cores.
class SourceRoutedZone : public routing::NetZoneImpl {
 public:
  explicit SourceRoutedZone(s4u::Engine& engine) : NetZoneImpl("cluster") { attach_zone(engine, *this); }
  void set_next_route(std::vector<s4u::LinkInRoute> links) { links_ = std::move(links); }

 private:
  void get_local_route(const routing::NetPoint* /*from*/, const routing::NetPoint* /*to*/,
                       routing::Route* route, double* /*latency*/) override {
    route->link_list_ = get_link_list_impl(links_, false);
  }

  std::vector<s4u::LinkInRoute> links_;
};

/// Registers the driver as a SimGrid model, so that state machines run with no actor and no context switch.
class DriverModel : public Model {
 public:
  /// `step` receives SimGrid's clock, and returns the time of its next call.
  explicit DriverModel(std::function<Seconds(Seconds)> step) : Model("faultline"), step_(std::move(step)) {}

  double next_occurring_event(double now) override {
    return wakeup_time_.is_unlimited() ? -1 : std::max(0.0, wakeup_time_.value() - now);
  }
  void update_actions_state(double now, double /*delta*/) override {
    // SimGrid accumulates time deltas, so its clock can miss the requested time by a rounding error.
    const bool is_due = now >= wakeup_time_.value() * (1 - 1e-15);
    wakeup_time_ = step_(is_due ? wakeup_time_ : Seconds{now});
  }

 private:
  std::function<Seconds(Seconds)> step_;
  Seconds wakeup_time_;
};

s4u::Engine& start_simgrid() {
  // CM02 without cross-traffic is plain max-min sharing, so a rate in a scenario is a payload rate.
  std::array<std::string, 5> arguments{"faultline", "--log=root.thres:error", "--cfg=network/model:CM02",
                                       "--cfg=network/crosstraffic:0", "--cfg=maxmin/precision:1e-9"};
  std::array<char*, arguments.size() + 1> argv{};
  std::transform(arguments.begin(), arguments.end(), argv.begin(),
                 [](std::string& argument) { return argument.data(); });
  int argc = arguments.size();
  return *s4u::Engine::get_instance(&argc, argv.data());
}

}  // namespace

struct ResourceSolver::SimGrid {
  struct SolverFlow {
    s4u::CommPtr comm;
    Action* action;
  };

  s4u::Engine& engine = start_simgrid();
  SourceRoutedZone* zone = new SourceRoutedZone{engine};  // owned by the engine
  s4u::Host* source = add_host(*zone->get_iface(), "source")->seal();
  s4u::Host* destination = add_host(*zone->get_iface(), "destination")->seal();
  Model* network = nullptr;
  IdVector<LinkId, s4u::Link*> links;
  IdVector<SolverFlowId, SolverFlow> flows;
  std::unordered_map<const Action*, SolverFlowId> flow_by_action;
};

ResourceSolver::ResourceSolver(const Cluster& cluster)
    : topology_(cluster),

      simgrid_(std::make_unique<SimGrid>()) {
  s4u::NetZone& zone = *simgrid_->zone->get_iface();
  for (const LinkId link : capacities_.get_ids()) {
    const bool is_finite = std::isfinite(capacities_[link]);
    simgrid_->links.add(is_finite ? add_link(zone, std::to_string(to_index(link)), capacities_[link])->seal()
                                  : nullptr);
  }
  zone.seal();
  simgrid_->engine.seal_platform();
  for (Model* model : simgrid_->engine.get_all_models()) {
    if (model->get_name() == "Network_CM02") simgrid_->network = model;
  }
  if (simgrid_->network == nullptr) throw std::logic_error("SimGrid has no CM02 network model");
}

// SimGrid logs an error for each Comm that is freed unfinished, and its engine lives until the process exits.
ResourceSolver::~ResourceSolver() { std::ignore = simgrid_.release(); }

void ResourceSolver::set_capacity(LinkId link, double capacity) {
  if (capacity == capacities_[link]) return;
  capacities_[link] = capacity;
  simgrid_->links[link]->set_bandwidth(capacity);
}

SolverFlowId ResourceSolver::add_flow(std::span<const LinkId> links) {
  std::vector<s4u::LinkInRoute> route;
  for (const LinkId link : links) route.emplace_back(simgrid_->links[link]);
  simgrid_->zone->set_next_route(std::move(route));

  // The Comm never completes, because completing one is linear in the number of Comms. Its action is
  // detached instead, and restarted with a new amount for each use.
  s4u::CommPtr comm = s4u::Comm::sendto_async(simgrid_->source, simgrid_->destination, 1);
  Action* action = &simgrid_->network->get_started_action_set()->back();
  action->set_activity(nullptr);
  const SolverFlowId flow = simgrid_->flows.add({std::move(comm), action});
  simgrid_->flow_by_action.emplace(action, flow);
  stop_flow(flow);
  return flow;
}

void ResourceSolver::start_flow(SolverFlowId flow, double amount, double max_rate, double weight) {
  Action& action = *simgrid_->flows[flow].action;
  action.set_state(Action::State::STARTED);
  action.set_remains(amount);
  action.set_last_update();
  action.set_last_value(0);
  action.set_sharing_penalty_no_update(1 / weight);
  // Resuming marks only the first link as modified; setting the bound marks them all.
  action.set_bound(std::isfinite(max_rate) ? max_rate : -1);
  action.resume();
}

double ResourceSolver::get_remaining_amount(SolverFlowId flow) const {
  // Action::get_remains() may end the action as a side effect.
  const Action& action = *simgrid_->flows[flow].action;
  const double transferred = action.get_last_value() * std::max(0.0, now_.value() - action.get_last_update());
  return std::max(0.0, action.get_remains_no_update() - transferred);
}

void ResourceSolver::stop_flow(SolverFlowId flow) {
  Action& action = *simgrid_->flows[flow].action;
  action.suspend();
  action.set_state(Action::State::INITED);
}

void ResourceSolver::solve_rates() { simgrid_->network->next_occurring_event(s4u::Engine::get_clock()); }

void ResourceSolver::run_event_loop(const Driver& driver) {
  const auto run_step = [this, &driver](Seconds time) {
    now_ = std::max(now_, time);
    return dispatch_events(driver);
  };
  simgrid_->engine.add_model(std::make_shared<DriverModel>(run_step), {simgrid_->network});
  simgrid_->engine.run();
}

Seconds ResourceSolver::dispatch_events(const Driver& driver) {
  const Action::StateSet& finished = *simgrid_->network->get_finished_action_set();
  while (!finished.empty() && !stopped_) {
    const SolverFlowId flow = simgrid_->flow_by_action.at(&finished.front());
    simgrid_->flows[flow].action->set_state(Action::State::INITED);
    driver.handle_completion(flow);
  }
  const Seconds wakeup_time = stopped_ ? Seconds::make_unlimited() : driver.process_timers();
  if (!stopped_) return wakeup_time;
  for (const SolverFlowId flow : simgrid_->flows.get_ids()) stop_flow(flow);
  return Seconds::make_unlimited();
}

}  // namespace faultline
