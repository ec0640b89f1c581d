#pragma once

#include <functional>
#include <optional>

#include "models/dataflow/plan.hpp"
#include "sim/world/world.hpp"

namespace faultline::pipeline {

/// The round-trip time of a refused deployment, so that retries advance the clock.
inline constexpr Seconds refusal_time = 0.02_s;

/// The engine's rules for its timeouts, for reports.
struct Reasons {
  Rule silence{};
  Rule refusal{"its connections were refused"};
  Rule connection{};
  Rule deployment{};
};

/// The engine-specific parameters of the shared pipeline runtime.
struct Rules {
  int slots_per_node = 0;
  /// From a job's admission to its first deployment.
  Seconds start_up;
  /// From each deployment to the first record.
  Seconds deploy;
  /// The time that a deployment waits for an unresponsive worker.
  Seconds deploy_timeout = Seconds::make_unlimited();
  /// The time that an exchange stalls across a partition before it fails.
  Seconds connection_timeout;
  /// A new attempt fails when its connection to an unreachable host does, which may be before that timeout.
  bool connects_once = false;
  /// A reset or refused connection fails a task, even if the worker has not expired.
  bool resets_fail_tasks = false;
  /// A worker expires as soon as another process registers from its node.
  bool detects_restarts = false;
  /// Operator state is lost with the local disk.
  bool state_on_disk = false;
  /// A task fails when its disk loses a local result that it is writing. Otherwise only a consumer does.
  bool detects_lost_output = true;
  /// Reads and writes avoid the stored blocks of nodes that the master has declared lost.
  bool excludes_lost_nodes = false;
  /// The CPU time to write or read back 1 GB of stored results or of RegionCheckpointer's state.
  Seconds copy_time{};
  /// Unset: all edges are pipelined, and all stages run concurrently.
  std::function<PlanOptions(const Job&)> plan_options{};
  /// Returns the expiry time of a process that stops responding, or whose `result` differs from `previous`.
  std::function<Seconds(ConnectionResult result, std::optional<ConnectionResult> previous)> deadline;
  Reasons reasons{};
};

/// A Rules::deadline for an engine that detects a killed process immediately, and an unresponsive one after
/// `timeout`. Detecting a crash takes the full `timeout`, even if the machine restarts sooner.
inline auto fixed_deadline(const World& world, Seconds timeout) {
  return [&world, timeout](ConnectionResult result, std::optional<ConnectionResult> previous) {
    return world.now() +
           (result == ConnectionResult::refused && previous != ConnectionResult::unreachable ? 0_s : timeout);
  };
}

}  // namespace faultline::pipeline
