#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/spark/block_fetch.hpp"
#include "models/spark/broadcast_fetch.hpp"
#include "models/task/task_run.hpp"

namespace faultline::spark {

using Broadcasts = std::map<std::pair<FragmentId, ExecutorId>, BroadcastFetch>;

/// The launch message from the driver to an executor.
struct TaskDescription {
  task::TaskGraph& graph;
  const IdVector<FragmentId, ShuffleId>& shuffles;
  Broadcasts& broadcasts;
  FragmentId stage;
  int task;
  ExecutorId executor;
  Epoch epoch;
  Seconds start;  ///< after the launch overheads
  Random random;
};

/// The result of an attempt.
struct TaskReport {
  enum class Kind : std::uint8_t { success, error, fetch_failure };

  Kind kind;
  MapStatus status{};
  std::string cause{};                 ///< of an error
  std::optional<ExecutorId> source{};  ///< of a failed fetch; unset if no output was registered
};

/// One task attempt on an executor: waits for its broadcasts, and then runs its phases. Each phase fetches
/// its shuffle inputs in sequence while it computes.
class TaskAttempt {
 public:
  /// `on_end` may destroy the attempt.
  TaskAttempt(const Application& application, TaskDescription launch, Callback on_end);

  const TaskDescription& get_launch() const { return launch_; }
  const std::optional<TaskReport>& get_report() const { return report_; }
  bool has_started() const { return started_; }
  ResourceUsage get_usage() const;
  /// Called when the executor is reachable from the driver again.
  void handle_reconnect();

 private:
  struct ShuffleRead {
    std::shared_ptr<Locations> locations;
    BlockFetch::FetchSpec spec;
    Bytes bytes;
  };

  void start();
  void fetch_broadcasts();
  void start_run();
  Bytes add_exchanges(const std::vector<task::FragmentInput>& inputs, bool writes_output,
                      task::PhasedOperation::Demand& demand);
  /// Returns false if the input's locations are unknown.
  bool add_shuffle_read(const task::FragmentInput& input, task::PhasedOperation::Demand& demand);
  Bytes add_output(task::PhasedOperation::Demand& demand);
  void fetch_next_input();
  Fraction get_fetch_progress() const;
  void handle_run_end(std::optional<std::string> error);
  void finish_attempt(TaskReport report);

  const Application& application_;
  TaskDescription launch_;
  NodeId node_ = application_.executors[launch_.executor].node;
  Callback on_end_;
  bool started_ = false;
  ResourceUsage usage_;
  std::vector<ShuffleRead> reads_;                  ///< of all phases that have started
  std::size_t first_read_ = 0;                      ///< of the running phase
  std::size_t next_read_ = 0;                       ///< the first that has not arrived
  std::vector<std::shared_ptr<const File>> files_;  ///< kept while the run reads them
  std::optional<OutputLocation> output_location_;   ///< set when the last phase starts
  std::optional<TaskReport> report_;
  std::shared_ptr<Callback> on_broadcast_;
  Timer start_timer_{application_.world.get_clock()};
  std::optional<BlockFetch> fetch_;
  std::optional<task::TaskRun> run_;
};

}  // namespace faultline::spark
