#pragma once

#include <functional>
#include <list>
#include <vector>

#include "sim/faults/attempt_faults.hpp"
#include "sim/faults/fault_processes.hpp"
#include "sim/kernel/kernel.hpp"

namespace faultline {

/// Injects and repairs a scenario's faults.
class FaultInjector {
 public:
  FaultInjector(Kernel& kernel, AttemptFaults& attempt_faults, std::vector<FaultSource> sources);

 private:
  /// Starts a fault interval.
  using Action = std::function<void(const FaultInterval& interval, bool began_before_run)>;
  struct Process {
    RenewalProcess renewal;
    Seconds lead_time;  ///< how long before an interval starts its action runs
    Action action;
  };

  void add_fault(const HostFault& fault, FaultSource& source);
  void add_fault(const TaskError& fault, FaultSource& source);
  void add_fault(const FaultTrace& trace, FaultSource& source);
  std::vector<NodeId> select_victims(const HostFault& fault, Random& random) const;
  void add_process(const HostFault& fault, FaultProcess process);
  void start_process(Process process);
  void schedule_next_fault(Process& process);
  void replay_trace(const FaultTrace& trace, const std::vector<NodeId>& nodes, Seconds origin,
                    std::size_t outage);
  void schedule_injection(const HostFault& fault, const std::vector<NodeId>& victims,
                          const FaultInterval& interval, bool began_before_run, bool should_record);
  void apply_fault(const HostFault& fault, const std::vector<NodeId>& victims, FaultInterval interval);

  Kernel& kernel_;
  AttemptFaults& attempt_faults_;
  TimerGroup timers_;
  std::list<Process> processes_;
  std::list<std::vector<NodeId>> replay_nodes_;  ///< for each trace replay, the node mapped to each server
};

}  // namespace faultline
