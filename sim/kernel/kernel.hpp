#pragma once

#include <utility>
#include <variant>

#include "sim/kernel/clock.hpp"
#include "sim/kernel/event_log.hpp"
#include "sim/kernel/hosts.hpp"
#include "sim/kernel/random.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// The state of one run that flows, faults and engines share: clock, hosts, event log and random stream.
class Kernel {
 public:
  Kernel(const Scenario& scenario, RunId run)
      : scenario_(scenario), random_(Random{scenario.seed}.derive_stream(run)) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  const Cluster& cluster() const { return scenario_.cluster; }
  const Workload& get_workload() const { return scenario_.workload; }
  Clock& get_clock() { return clock_; }
  Seconds now() const { return clock_.now(); }
  Hosts& get_hosts() { return hosts_; }
  const Hosts& get_hosts() const { return hosts_; }
  /// The run's root random stream. It is the same for every strategy and for the baseline.
  const Random& get_random() const { return random_; }

  void record_event(Event event) {
    event_log_.affected_by_faults |= std::holds_alternative<event::FaultInjected>(event);
    event_log_.entries.emplace_back(now(), std::move(event));
  }

 protected:
  const Scenario& get_scenario() const { return scenario_; }
  EventLog& get_event_log() { return event_log_; }

 private:
  const Scenario& scenario_;
  Random random_;
  Clock clock_;
  EventLog event_log_;
  Hosts hosts_{scenario_.cluster, clock_, event_log_};
};

}  // namespace faultline
