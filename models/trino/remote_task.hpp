#pragma once

#include <functional>
#include <optional>
#include <string>

#include "models/trino/config.hpp"
#include "models/trino/spooled_task.hpp"

namespace faultline::trino {

/// One task attempt under TASK, with the coordinator's requests to it. Each has its own error timer, so a
/// task sent to a dead worker fails only after the full error duration.
class RemoteTask {
 public:
  struct Result {
    std::optional<std::string> error{};
    bool lost_worker = false;
  };
  struct Callbacks {
    /// Constructs the SpooledTask in the given optional when the worker starts the task.
    std::function<void(std::optional<SpooledTask>&, task::TaskRun::EndCallback)> on_start;
    /// Called when the coordinator has the result. May destroy the RemoteTask.
    std::function<void(Result)> on_end;
  };

  RemoteTask(World& world, const Config& config, NodeId node, Callbacks callbacks);

  /// Call when the state of the worker or coordinator changes. Safe during fault injection.
  void handle_host_change() {
    poll_timer_.schedule_after(0_s, [this] { poll_status(); });
  }
  ResourceUsage get_usage() const { return run_ ? run_->get_usage() : usage_; }
  File take_output() { return std::move(output_); }

 private:
  void poll_status();
  void report_result(Result result) const { std::function{callbacks_.on_end}(std::move(result)); }

  World& world_;
  const Config& config_;
  NodeId node_;
  Callbacks callbacks_;
  Seconds start_time_ = world_.now() + config_.task_overhead;
  std::optional<int> incarnation_;  ///< of the process that received the task
  std::optional<Result> result_;
  ResourceUsage usage_;
  File output_;
  std::optional<SpooledTask> run_;
  Timer poll_timer_{world_.get_clock()};
  Timer error_timer_{world_.get_clock()};
};

}  // namespace faultline::trino
