#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/pipeline/workers.hpp"
#include "models/storage/operation.hpp"

namespace faultline::pipeline {

/// One deployment of a region: waits for its delay and until all its workers respond, then restores state.
class Deployment {
 public:
  struct Spec {
    std::vector<WorkerId> workers;
    Seconds delay;
    Seconds timeout = Seconds::make_unlimited();  ///< for unresponsive workers
    bool is_refused_early = false;                ///< a dead worker fails it without waiting for `delay`
  };
  struct Callbacks {
    /// Called when all workers respond. Returns the demand of restoring the saved state, if there is any.
    std::function<std::optional<OperationSpec>()> plan_restore;
    Callback on_ready;  ///< may destroy the deployment
    /// `worker` refused or timed out; it is unset if the restore failed. May destroy the deployment.
    std::function<void(std::string cause, std::optional<WorkerId> worker)> on_failure;
  };

  Deployment(FileSystem& file_system, const WorkerRegistry& workers, const Rules& rules, JobId job, Spec spec,
             Callbacks callbacks);

  /// Call when the host of one of its workers has changed state.
  void handle_host_change() {
    if (deadline_) contact_workers();
  }

 private:
  bool fail_if_connection_refused();
  void contact_workers();
  void restore_state();

  FileSystem& file_system_;
  World& world_;
  const WorkerRegistry& workers_;
  const Rules& rules_;
  Spec spec_;
  Callbacks callbacks_;
  std::optional<Seconds> deadline_;  ///< set while it waits for unresponsive workers
  Timer timer_{world_.get_clock()};
  std::optional<Operation> restore_;
};

}  // namespace faultline::pipeline
