#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "models/task/task_engine.hpp"
#include "models/trino/discovery.hpp"
#include "models/trino/node_allocator.hpp"
#include "models/trino/remote_task.hpp"
#include "models/trino/rules.hpp"

namespace faultline::trino {

/// A query under TASK. Each stage starts when its inputs are spooled, and only a failed task is retried.
class SpooledQuery final : public task::TaskEngine::Submission {
 public:
  struct Callbacks {
    /// Called when the query has tasks to assign or start, or has freed memory.
    Callback on_wake;
    /// Must call close().
    std::function<void(task::Outcome)> on_end;
  };

  SpooledQuery(const Config& config, NodeAllocator& allocator, const Discovery& discovery,
               task::TaskGraph& graph, SubmissionId submission, Callbacks callbacks);

  // The three steps of a scheduling round.
  /// Lets more tasks request a worker, unless paused.
  void request_nodes();
  /// Tries to assign a worker to the next task that has not been rejected in this round.
  void try_next_request();
  /// Starts the tasks that have a worker, unless paused. Returns whether any task lacks one.
  bool launch_tasks();

  void handle_host_change(NodeId host);
  void close(WorkOutcome outcome) override;
  Stall describe_stall() const override;

 private:
  /// One Trino task, across all its attempts.
  struct Partition {
    task::TaskRange range;
    int failures = 0;
    Bytes memory{};
    Turn turn{};  ///< of its request for a worker
  };
  struct Assignment {
    Partition partition;
    NodeId node;
    std::optional<RemoteTask> task{};
  };
  using Handle = std::list<Assignment>::iterator;
  struct StageRun {
    MemoryEstimator memory;
    std::size_t missing_inputs;
    int unfinished;
    std::vector<File> spooled;  ///< by partition
    Bytes applied_estimate{};   ///< the estimate that its tasks' reservations reflect
  };

  JobId get_job() const { return graph_.get_dataflow().get_id(); }
  int get_range_size(task::FragmentId stage) const;
  void enqueue_stage(task::FragmentId stage);
  void set_turn(std::optional<Turn> turn);
  void update_turn();
  void apply_estimate(task::FragmentId stage);
  void launch_task(Handle assignment);
  Bytes add_reads(const task::FragmentInput& input, int task, NodeId node,
                  std::vector<ReadRequest>& reads) const;
  void release_node(const Assignment& assignment);
  void handle_task_end(Handle assignment, const RemoteTask::Result& result);
  void handle_task_failure(Partition partition, const RemoteTask::Result& result);
  void deliver_result();
  void update_no_node_timer();

  const Config& config_;
  NodeAllocator& allocator_;
  const Discovery& discovery_;
  task::TaskGraph& graph_;
  SubmissionId submission_;
  World& world_ = graph_.get_dataflow().get_world();
  Callbacks callbacks_;
  task::NodeQuota quota_{graph_.get_dataflow().get_job().nodes};
  SchedulingDelayer delayer_{config_};
  IdVector<task::FragmentId, StageRun> stages_;
  std::size_t unfinished_stages_ = graph_.get_dataflow().get_plan().chains.size();
  std::set<task::FragmentId> changed_stages_;  ///< whose memory estimate may have changed
  std::deque<Partition> queue_;
  std::deque<Partition> awaiting_node_;              ///< may be assigned a worker even during a pause
  std::size_t rejected_count_ = 0;                   ///< the first of those, which did not fit in this round
  Turn rotation_turn_ = allocator_.allocate_turn();  ///< renewed whenever a task gets a worker
  std::optional<Turn> turn_;                         ///< in the allocator's queue
  std::vector<Handle> granted_;
  std::unordered_map<NodeId, std::list<Assignment>> assignments_;
  ResourceUsage usage_;
  File table_result_;
  File client_result_;
  std::optional<Operation> delivery_;
  bool is_deploying_ = true;
  Timer pause_timer_{world_.get_clock()};
  Timer no_node_timer_{world_.get_clock()};
  std::optional<Discovery::WorkerWait> worker_wait_;
};

}  // namespace faultline::trino
