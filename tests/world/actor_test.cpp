#include "sim/kernel/actor.hpp"

#include <doctest/doctest.h>

#include <format>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace faultline {
namespace {

/// Appends its name and each event to a log.
class LoggingActor final : public Actor {
 public:
  LoggingActor(Kernel& kernel, int node, std::string name, std::string& log)
      : Actor(kernel, NodeId{node}), name_(std::move(name)), log_(log) {
    subscribe_to_host();
  }

 private:
  void handle_crash() override { log_ += name_ + ":crash "; }
  void handle_restart() override { log_ += name_ + ":restart "; }
  void handle_suspend() override { log_ += name_ + ":suspend "; }
  void handle_resume() override { log_ += name_ + ":resume "; }

  std::string name_;
  std::string& log_;
};

struct ActorFixture {
  static Scenario make_scenario() {
    Scenario result;
    result.cluster.racks = 1;
    result.cluster.nodes_per_rack = 3;
    return result;
  }
  Hosts::FaultHandle apply_fault(FaultKind kind, std::vector<NodeId> victims) {
    faults.emplace_back().kind = kind;
    return kernel.get_hosts().apply_fault({&faults.back(), std::move(victims), {}});
  }
  std::string take_log() { return std::exchange(log, {}); }

  Scenario scenario = make_scenario();
  Kernel kernel{scenario, RunId{}};
  std::list<HostFault> faults;
  std::string log;
};

TEST_CASE_FIXTURE(ActorFixture, "an actor stays crashed after a restart until it acknowledges the crash") {
  LoggingActor actor(kernel, 0, "a", log);
  const auto crash = apply_fault(FaultKind::crash, {NodeId{0}});
  CHECK(take_log() == "a:crash ");
  CHECK_FALSE(actor.is_reachable_from(NodeId{1}));
  kernel.get_hosts().repair_fault(crash);
  CHECK(take_log() == "a:restart ");
  CHECK(actor.has_crashed());
  CHECK_FALSE(actor.is_alive());
  CHECK(actor.acknowledge_crash());
  CHECK_FALSE(actor.acknowledge_crash());
  CHECK(actor.is_running());
}

TEST_CASE_FIXTURE(ActorFixture, "a suspended actor is alive, and does not resume if it is killed") {
  const LoggingActor actor(kernel, 0, "a", log);
  const auto hang = apply_fault(FaultKind::hang, {NodeId{0}});
  CHECK(actor.is_alive());
  CHECK_FALSE(actor.is_running());
  kernel.get_hosts().repair_fault(hang);
  CHECK(actor.is_running());
  apply_fault(FaultKind::hang, {NodeId{0}});
  apply_fault(FaultKind::kill, {NodeId{0}});
  CHECK(take_log() == "a:suspend a:resume a:suspend a:crash ");
}

TEST_CASE_FIXTURE(ActorFixture, "a partition and other hosts' faults leave an actor running") {
  const LoggingActor actor(kernel, 0, "a", log);
  apply_fault(FaultKind::kill, {NodeId{1}});
  CHECK(actor.connect_to({NodeId{1}}) == ConnectionResult::refused);
  CHECK(actor.can_reach({NodeId{2}}));
  apply_fault(FaultKind::partition, {NodeId{0}});
  CHECK_FALSE(actor.can_reach({NodeId{2}}));
  CHECK(actor.is_running());
  CHECK(take_log().empty());
}

TEST_CASE_FIXTURE(ActorFixture, "a failover is a crash and a restart of the master") {
  const LoggingActor actor(kernel, static_cast<int>(scenario.cluster.get_master()), "m", log);
  kernel.get_hosts().replace_master();
  CHECK(take_log() == "m:crash m:restart ");
}

TEST_CASE_FIXTURE(ActorFixture, "actors and observers run in subscription order, unless destroyed first") {
  const LoggingActor first(kernel, 1, "a", log);
  std::unique_ptr<LoggingActor> destroyed;
  const Hosts::Subscription observer(kernel.get_hosts(), [&](NodeId host, const HostState& /*before*/) {
    log += std::format("observer:{} ", to_index(host));
    destroyed.reset();
  });
  destroyed = std::make_unique<LoggingActor>(kernel, 0, "b", log);
  const LoggingActor last(kernel, 0, "c", log);
  apply_fault(FaultKind::crash, {NodeId{0}, NodeId{1}});
  CHECK(take_log() == "a:crash observer:0 observer:1 c:crash ");
}

}  // namespace
}  // namespace faultline
