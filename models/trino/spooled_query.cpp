#include "models/trino/spooled_query.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "models/runtime/copy_cost.hpp"
#include "models/shuffle/producer_sample.hpp"

namespace faultline::trino {

using task::FragmentId;

/// A task reads from every file of an exchange. The model reads the same bytes from a sample of at least this
/// many files.
constexpr int sampled_files = 4;

SpooledQuery::SpooledQuery(const Config& config, NodeAllocator& allocator, const Discovery& discovery,
                           task::TaskGraph& graph, SubmissionId submission, Callbacks callbacks)
    : config_(config),
      allocator_(allocator),
      discovery_(discovery),
      graph_(graph),
      submission_(submission),
      callbacks_(std::move(callbacks)) {
  for (const FragmentId stage : graph.get_fragments()) {
    stages_.push_back({MemoryEstimator{config, config.get_memory_pool(world_.cluster().node)},
                       graph[stage].inputs.size(), graph[stage].task_count,
                       std::vector<File>(graph[stage].task_count)});
    if (graph[stage].inputs.empty()) enqueue_stage(stage);
  }
  if (!discovery.has_workers())
    worker_wait_.emplace(discovery,
                         [this] { callbacks_.on_end(task::Outcome{std::unexpect, no_worker_cause}); });
  pause_timer_.schedule_after(config.planning_overhead, callbacks_.on_wake);
}

int SpooledQuery::get_range_size(FragmentId stage) const {
  return graph_[stage].inputs.empty() ? config_.count_task_splits() : 1;
}

void SpooledQuery::enqueue_stage(FragmentId stage) {
  const int size = get_range_size(stage);
  const Bytes memory = stages_[stage].applied_estimate = stages_[stage].memory.estimate_memory();
  for (int first = 0; first < graph_[stage].task_count; first += size) {
    queue_.push_back({{stage, first, std::min(size, graph_[stage].task_count - first),
                       config_.count_drivers(world_.cluster().node)},
                      0,
                      memory});
  }
}

void SpooledQuery::set_turn(std::optional<Turn> turn) {
  allocator_.move_query(submission_, std::exchange(turn_, turn), turn);
}

void SpooledQuery::update_turn() {
  if (rejected_count_ == awaiting_node_.size()) {
    set_turn(std::nullopt);
  } else {
    set_turn(config_.rotates_queries() ? rotation_turn_ : awaiting_node_[rejected_count_].turn);
  }
}

// A new estimate also changes the reservations of running tasks, but never lowers that of a retried task.
void SpooledQuery::apply_estimate(FragmentId stage) {
  const Bytes estimate = stages_[stage].memory.estimate_memory();
  if (std::exchange(stages_[stage].applied_estimate, estimate) == estimate) return;
  const auto update_memory = [&](Partition& partition) {
    if (partition.range.fragment == stage)
      partition.memory = partition.failures > 0 ? std::max(partition.memory, estimate) : estimate;
  };
  std::ranges::for_each(queue_, update_memory);
  std::ranges::for_each(awaiting_node_, update_memory);
  for (Assignment& assignment : assignments_ | std::views::values | std::views::join) {
    const Bytes before = assignment.partition.memory;
    update_memory(assignment.partition);
    allocator_.adjust_reserved_memory(assignment.node, assignment.partition.memory - before);
  }
}

void SpooledQuery::request_nodes() {
  if (pause_timer_.is_set()) return;
  for (const FragmentId stage : std::exchange(changed_stages_, {})) apply_estimate(stage);
  for (; !queue_.empty() && std::cmp_less(awaiting_node_.size(), config_.waiting_tasks); queue_.pop_front())
    awaiting_node_.emplace_back(queue_.front()).turn = allocator_.allocate_turn();
  update_turn();
}

void SpooledQuery::try_next_request() {
  const auto request = awaiting_node_.begin() + static_cast<std::ptrdiff_t>(rejected_count_);
  if (const std::optional<NodeId> node = allocator_.reserve_memory(request->memory, quota_)) {
    quota_.add_task(*node);
    assignments_[*node].emplace_front(*request, *node);
    granted_.push_back(assignments_[*node].begin());
    awaiting_node_.erase(request);
    rotation_turn_ = allocator_.allocate_turn();
    request_nodes();
  } else {
    ++rejected_count_;
  }
  update_turn();
}

bool SpooledQuery::launch_tasks() {
  rejected_count_ = 0;
  update_turn();
  if (!pause_timer_.is_set()) {
    for (const Handle assignment : std::exchange(granted_, {})) launch_task(assignment);
    if (is_deploying_ && !awaiting_node_.empty()) world_.record_event(event::SlotsUnavailable{get_job()});
  }
  update_no_node_timer();
  return !awaiting_node_.empty();
}

void SpooledQuery::update_no_node_timer() {
  if (discovery_.has_workers()) worker_wait_.reset();
  if (awaiting_node_.empty() || discovery_.has_workers()) {
    no_node_timer_.cancel();
  } else if (!worker_wait_ && !no_node_timer_.is_set()) {
    no_node_timer_.schedule_after(config_.no_node_period, [this] {
      if (!discovery_.has_workers()) callbacks_.on_end(task::Outcome{std::unexpect, no_worker_cause});
    });
  }
}

Bytes SpooledQuery::add_reads(const task::FragmentInput& input, int task, NodeId node,
                              std::vector<ReadRequest>& reads) const {
  const Bytes bytes = graph_.get_input_size(input, task);
  if (!bytes.is_positive()) return bytes;
  const int size = get_range_size(input.from);
  const std::vector<File>& files = stages_[input.from].spooled;
  const int partitions = (graph_[input.from].task_count + size - 1) / size;
  const std::vector<int> sample =
      input.exchange == Exchange::forward
          ? std::vector{task / size}
          : sample_producers(partitions, task, graph_.get_dataflow().get_task(input.reader, task).share,
                             sampled_files);
  Bytes sampled;
  for (const int partition : sample) sampled += files[partition].size();
  if (!sampled.is_positive()) return bytes;
  for (const int partition : sample)
    add_file_reads(files[partition], bytes * (files[partition].size() / sampled), node, reads);
  return bytes;
}

void SpooledQuery::launch_task(Handle assignment) {
  if (std::exchange(is_deploying_, false)) world_.record_event(event::DeploymentStarted{get_job()});
  const auto on_start = [this, assignment](std::optional<SpooledTask>& run,
                                           task::TaskRun::EndCallback on_end) {
    const task::TaskRange range = assignment->partition.range;
    const NodeId node = assignment->node;
    const auto plan_reads = [this, range, node](const task::FragmentInput& input,
                                                std::vector<ReadRequest>& reads) {
      return add_reads(input, range.first, node, reads);
    };
    run.emplace(config_, graph_, range, node, plan_reads, std::move(on_end));
  };
  const auto on_result = std::bind_front(&SpooledQuery::handle_task_end, this, assignment);
  assignment->task.emplace(world_, config_, assignment->node, RemoteTask::Callbacks{on_start, on_result});
}

void SpooledQuery::release_node(const Assignment& assignment) {
  allocator_.adjust_reserved_memory(assignment.node, -assignment.partition.memory);
  quota_.remove_task(assignment.node);
  callbacks_.on_wake();
}

void SpooledQuery::handle_task_end(Handle assignment, const RemoteTask::Result& result) {
  const Partition partition = assignment->partition;
  const task::TaskRange& range = partition.range;
  const NodeId node = assignment->node;
  const ResourceUsage usage = assignment->task->get_usage();
  File output = assignment->task->take_output();
  release_node(*assignment);
  assignments_[node].erase(assignment);
  changed_stages_.insert(range.fragment);
  if (result.error) {
    world_.account_work(graph_.get_work_unit(range.fragment, range.first), WorkOutcome::lost, usage, node);
    handle_task_failure(partition, result);
    return;
  }
  usage_ += usage;
  StageRun& stage = stages_[range.fragment];
  const Bytes spooled_size = get_spooled_size(graph_, range);
  if (spooled_size.is_positive()) world_.record_event(event::RecoveryDataWritten{get_job(), spooled_size});
  if (graph_[range.fragment].is_result()) {
    (spooled_size.is_positive() ? client_result_ : table_result_).append(std::move(output));
  } else {
    stage.spooled[range.first / get_range_size(range.fragment)] = std::move(output);
  }
  stage.memory.record_success();
  stage.unfinished -= range.count;
  if (stage.unfinished > 0) return;
  for (const FragmentId consumer : graph_[range.fragment].consumers) {
    if (--stages_[consumer].missing_inputs == 0) enqueue_stage(consumer);
  }
  if (--unfinished_stages_ == 0) deliver_result();
}

// The coordinator reads the client's result from storage, in one thread, once every stage has finished.
void SpooledQuery::deliver_result() {
  const auto on_done = [this] {
    callbacks_.on_end(table_result_.is_lost() ? task::Outcome{std::unexpect, lost_result_cause}
                                              : task::Outcome{});
  };
  if (!client_result_.size().is_positive()) {
    on_done();
    return;
  }
  const NodeId master = world_.cluster().get_master();
  OperationSpec spec{Load{world_.cluster()}};
  add_file_reads(client_result_, client_result_.size(), master, spec.reads);
  spec.load.add_transfer({master}, {world_.cluster().get_client()}, client_result_.size());
  spec.load.set_min_duration(to_core_time(compute_copy_work(config_.copy_time, client_result_.size())));
  const auto on_failed = [this](std::string cause) { callbacks_.on_end(std::unexpected(std::move(cause))); };
  delivery_.emplace(graph_.get_dataflow().get_file_system(), std::move(spec), ProgressRange{},
                    Operation::Callbacks{on_done, on_failed});
}

void SpooledQuery::handle_task_failure(Partition partition, const RemoteTask::Result& result) {
  world_.increment_counter(Counter::failed_attempts);
  if (++partition.failures > config_.task_retries) {
    callbacks_.on_end(std::unexpected("a task reached its retry limit: " + result.error.value()));
    return;
  }
  if (result.lost_worker)
    partition.memory = stages_[partition.range.fragment].memory.record_worker_loss(
        partition.memory, partition.failures == config_.task_retries);
  queue_.push_back(partition);
  if (!delayer_.record_failure(world_.now())) return;
  world_.increment_counter(Counter::restarts);
  world_.record_event(event::RecoveryStarted{get_job(), result.error.value()});
  is_deploying_ = true;
  pause_timer_.schedule_at(delayer_.get_pause_end(), callbacks_.on_wake);
}

void SpooledQuery::handle_host_change(NodeId host) {
  const auto notify_tasks = [](std::list<Assignment>& assignments) {
    for (Assignment& assignment : assignments) {
      if (assignment.task) assignment.task->handle_host_change();
    }
  };
  if (host == world_.cluster().get_master()) {
    for (auto& [node, assignments] : assignments_) notify_tasks(assignments);
  } else if (const auto found = assignments_.find(host); found != assignments_.end()) {
    notify_tasks(found->second);
  }
}

void SpooledQuery::close(WorkOutcome outcome) {
  for (const auto& [node, assignments] : assignments_) {
    for (const Assignment& assignment : assignments) {
      if (assignment.task) usage_ += assignment.task->get_usage();
      release_node(assignment);
    }
  }
  set_turn(std::nullopt);
  worker_wait_.reset();
  delivery_.reset();
  granted_.clear();
  assignments_.clear();
  pause_timer_.cancel();
  no_node_timer_.cancel();
  world_.account_work(get_job(), outcome, usage_);
}

Stall SpooledQuery::describe_stall() const {
  const bool is_running =
      std::ranges::any_of(assignments_, [](const auto& entry) { return !entry.second.empty(); });
  return is_running || delivery_ || pause_timer_.is_set() ? Stall{"still running", StallReason::running}
                                                          : Stall{"waiting for free memory"};
}

}  // namespace faultline::trino
