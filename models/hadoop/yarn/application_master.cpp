#include "models/hadoop/yarn/application_master.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "models/storage/hdfs_rules.hpp"

namespace faultline::yarn {
namespace {

using mapreduce::JobInProgress;
using mapreduce::slot_types;

/// The job summary, and the history and configuration for the history server.
constexpr int history_copy_count = 3;
/// Long tasks are scanned less often: the detection delay is at most this share of a task's age.
constexpr Fraction speculation_scan_share = 0.01;

}  // namespace

ApplicationMaster::ApplicationMaster(World& world, FileSystem& file_system, const Config& config,
                                     Allocator& allocator, HadoopJobId id, mapreduce::RunningJob& job,
                                     NodeId host, Callback on_end)
    : Actor(world, host),
      world_(world),
      file_system_(file_system),
      config_(config),
      allocator_(allocator),
      id_(id),
      job_(job),
      on_end_(std::move(on_end)),
      containers_(world, file_system, config, id, job, *this,
                  {.on_report = [this](mapreduce::Heartbeat report) { apply_report(std::move(report)); },
                   .on_timeout = std::bind_front(&ApplicationMaster::handle_timeout, this),
                   .on_launch_failure = std::bind_front(&ApplicationMaster::handle_launch_failure, this),
                   .on_stopped = std::bind_front(&ApplicationMaster::handle_container_stop, this),
                   .on_release =
                       [this](AttemptId attempt, WorkerId worker) {
                         nodes_.release_slot(worker, {id_, attempt});
                         allocator_.schedule_allocation();
                       }}) {
  for (const Slot slot : slot_types) stats_[slot].tasks = job_state_.count_tasks(slot);
  phase_timer_.schedule_after(config.master_start_overhead, [this] {
    started_ = true;
    // Another thread flushes the first record, which opens the pipeline.
    if (world_.cluster().storage.kind == StorageKind::dfs)
      history_.emplace(file_system_, get_node()).append(HdfsRules::packet_size);
    handle_job_change();
    send_heartbeat();
  });
}

void ApplicationMaster::handle_timeout(AttemptId attempt) {
  nodes_.get_detector().suspect_worker(containers_.get_all().at(attempt).worker,
                                       {"a task on it timed out", "mapreduce.task.timeout"});
  stop_attempt(attempt, WorkOutcome::lost, mapreduce::FailureReason::timeout);
  handle_job_change();
}

void ApplicationMaster::handle_launch_failure(AttemptId attempt) {
  nodes_.get_detector().suspect_worker(
      containers_.get_all().at(attempt).worker,
      {"a container could not be started on it", "yarn.client.nodemanager-connect.max-wait-ms"});
  containers_.release_container(attempt, WorkOutcome::lost);
  job_state_.fail_attempt(attempt, mapreduce::FailureReason::never_launched);
  handle_job_change();
}

// The task gets no new attempt until the call to stop the container has ended, even if its node is lost.
void ApplicationMaster::stop_attempt(AttemptId attempt, WorkOutcome outcome,
                                     std::optional<mapreduce::FailureReason> failure) {
  job_state_.await_cleanup(attempt, failure);
  if (containers_.stop_container(attempt, outcome)) {
    job_state_.handle_kill(attempt);
  } else {
    ++stopping_[job_.get_attempt(attempt).slot];
  }
}

void ApplicationMaster::handle_container_stop(AttemptId attempt) {
  --stopping_[job_.get_attempt(attempt).slot];
  job_state_.handle_kill(attempt);
  handle_job_change();
}

// JobHistoryEventHandler closes the history file, and then writes `copy_count` more files one by one.
void ApplicationMaster::close_history(int copy_count) {
  if (history_) history_->close();
  if (history_ && history_->is_blocked()) {
    history_->set_unblock_callback([this, copy_count] {
      if (is_alive()) phase_timer_.schedule_after(0_s, [this, copy_count] { close_history(copy_count); });
    });
  } else if (history_ && copy_count > 0) {
    history_.emplace(file_system_, get_node());
    close_history(copy_count - 1);
  } else {
    is_history_closed_ = true;
    unregister_job();
  }
}

// A client sees the end of the job only then, and the master first waits for its container launcher.
void ApplicationMaster::unregister_job() {
  if (is_history_closed_ && !containers_.has_pending_calls()) phase_timer_.schedule_after(0_s, on_end_);
}

bool ApplicationMaster::assign_container(std::optional<AttemptId> attempt, WorkerId worker) {
  if (!attempt) return false;
  --requests_[job_.get_attempt(*attempt).slot];
  nodes_.assign_slot(worker, {id_, *attempt}, Slot::map);
  containers_.add(*attempt, worker, nodes_[worker].node);
  schedule_heartbeat(world_.now());
  return true;
}

// Retried maps have the highest priority, followed by reduces.
bool ApplicationMaster::offer_node(WorkerId worker) {
  const mapreduce::SlotOffer offer = nodes_.make_offer(worker);
  bool assigned = false;
  while (nodes_.get_slots(Slot::map).get_free_amount(worker) > 0) {
    const bool maps_first = requests_.map > 0 && job_state_.has_retries(Slot::map);
    if (requests_.reduce > 0 && !maps_first &&
        assign_container(job_state_.obtain_task(offer, Slot::reduce), worker))
      return true;
    if (requests_.map == 0) break;
    if (!assign_container(job_state_.obtain_local_map(offer), worker))
      return assign_container(job_state_.obtain_task(offer, Slot::map), worker) || assigned;
    assigned = true;
  }
  return assigned;
}

void ApplicationMaster::handle_unusable_node(WorkerId worker) {
  for (const AttemptId attempt : containers_.get_attempts(nodes_[worker].node)) {
    if (containers_.get_all().at(attempt).worker == worker) stop_attempt(attempt, WorkOutcome::lost);
  }
  job_state_.handle_tracker_loss(worker, [](AttemptId /*attempt*/) { return true; });
  handle_job_change();
}

void ApplicationMaster::handle_node_change(NodeId host, const HostState& before) {
  containers_.handle_node_change(host, before);
  schedule_heartbeat(world_.now());
}

void ApplicationMaster::poll_worker(WorkerId worker) {
  for (const AttemptId attempt : containers_.get_attempts(nodes_[worker].node))
    containers_.poll_attempt(attempt);
}

void ApplicationMaster::apply_report(mapreduce::Heartbeat report) {
  using State = mapreduce::AttemptStatus::State;
  for (mapreduce::AttemptStatus& status : report.statuses) {
    const AttemptId attempt = status.id.attempt;
    if (status.state == State::commit_pending) {
      if (job_state_.request_commit(attempt)) containers_.commit_attempt(attempt);
      continue;
    }
    const Seconds duration = world_.now() - *containers_.get_all().at(attempt).launch_time;
    containers_.release_container(attempt, WorkOutcome::lost);
    if (status.state == State::failed) {
      job_state_.fail_attempt(attempt, status.failure);
      continue;
    }
    TaskStatistics& stats = stats_[job_.get_attempt(attempt).slot];
    ++stats.finished;
    stats.total_duration += duration;
    job_.complete_attempt(std::move(status));
  }
  const int shuffling_count = report.failed_fetches.empty() ? 0 : containers_.count_shuffling_reduces();
  for (const mapreduce::OutputReport& failed : report.failed_fetches) {
    const AttemptId map = job_.get_producer(failed.output);
    if (job_state_.report_fetch_failure(map, shuffling_count))
      nodes_.get_detector().suspect_worker(job_.get_attempt(map).tracker, mapreduce::fetch_failure_rule);
  }
  handle_job_change();
}

void ApplicationMaster::handle_job_change() {
  for (const AttemptId attempt : std::exchange(kill_queue_, {})) {
    if (containers_.get_all().contains(attempt)) stop_attempt(attempt, job_.get_kill_outcome());
  }
  if (!started_) return;
  schedule_heartbeat(world_.now());
  schedule_speculation(config_.retry_after_no_speculation);
  if (job_state_.get_state() == JobInProgress::State::ended && !std::exchange(closing_, true)) {
    phase_timer_.schedule_after(config_.job_commit_overhead, [this] { close_history(history_copy_count); });
  }
  unregister_job();
}

void ApplicationMaster::schedule_heartbeat(Seconds after) {
  const Seconds time = heartbeats_.get_next_tick(after);
  if (started_ && time < heartbeat_timer_.get_due_time())
    heartbeat_timer_.schedule_at(time, [this] { send_heartbeat(); });
}

TaskCounts ApplicationMaster::get_task_counts() {
  const mapreduce::Occupancy cluster = nodes_.get_occupancy();
  int headroom = cluster.slots.map - cluster.used.map;
  if (const std::optional<int> hosts = job_.get_spec().max_hosts) {
    const int pool = *hosts * config_.count_node_containers(world_.cluster());
    headroom = std::min(headroom, pool - static_cast<int>(containers_.get_all().size()));
  }
  return {.maps = job_state_.count_tasks(Slot::map),
          .finished_maps = job_state_.count_finished_tasks(Slot::map),
          .waiting_maps = job_state_.count_pending_tasks(Slot::map),
          .running_maps = job_state_.count_active_attempts(Slot::map) - stopping_.map,
          .waiting_reduces = job_state_.count_pending_tasks(Slot::reduce),
          .running_reduces = job_state_.count_active_attempts(Slot::reduce) - stopping_.reduce,
          .headroom = std::max(0, headroom)};
}

void ApplicationMaster::send_heartbeat() {
  if (!is_running() || !allocator_.is_reachable(get_node())) return;
  containers_.launch_pending_attempts();
  requests_ = {};
  if (closing_) return;
  if (!preempt_reduces() && job_state_.is_past_slow_start())
    requests_.reduce =
        count_reduce_requests(config_, get_task_counts()) + job_state_.count_stragglers(Slot::reduce);
  requests_.map = job_state_.count_pending_tasks(Slot::map) + job_state_.count_stragglers(Slot::map);
  allocator_.set_demand(id_, needs_containers());
  allocator_.schedule_allocation();
}

// Returns whether maps have starved long enough to preempt reduces, those with least progress first.
bool ApplicationMaster::preempt_reduces() {
  const TaskCounts job = get_task_counts();
  if (!job.is_map_starved() || job.running_reduces + job.waiting_reduces == 0) {
    starving_since_.reset();
    return false;
  }
  if (!starving_since_) starving_since_ = world_.now();
  if (const Seconds due = *starving_since_ + get_preemption_delay(config_, job); due > world_.now()) {
    schedule_heartbeat(due);
    return false;
  }
  std::vector<std::pair<Fraction, AttemptId>> reduces;
  for (const auto& [attempt, container] : containers_.get_all())
    reduces.emplace_back(containers_.get_progress(attempt), attempt);
  std::ranges::sort(reduces);
  reduces.resize(static_cast<std::size_t>(count_preemptions(config_, job)));
  for (const auto& [progress, attempt] : reduces) {
    stop_attempt(attempt, WorkOutcome::lost);
    schedule_heartbeat(world_.now());
  }
  return true;
}

void ApplicationMaster::schedule_speculation(Seconds delay) {
  const auto is_eligible = [this](Slot slot) {
    return job_state_.can_speculate(slot) && stats_[slot].has_mean();
  };
  if (speculation_timer_.is_set() || std::ranges::none_of(slot_types, is_eligible)) return;
  speculation_timer_.schedule_after(delay, [this] {
    if (!is_running()) return;
    bool speculated = false;
    for (const Slot slot : slot_types) speculated |= speculate_task(slot);
    schedule_speculation(speculated
                             ? config_.retry_after_speculation
                             : std::max(config_.retry_after_no_speculation,
                                        (world_.now() - job_.get_last_launch()) * speculation_scan_share));
  });
}

bool ApplicationMaster::speculate_task(Slot slot) {
  if (!job_state_.can_speculate(slot) ||
      job_state_.count_pending_tasks(slot) + job_state_.count_stragglers(slot) > 0)
    return false;
  std::vector<SpeculationCandidate> candidates;
  int duplicate_count = 0;
  for (const auto& [attempt, container] : containers_.get_all()) {
    const JobInProgress::Attempt& record = job_.get_attempt(attempt);
    if (record.slot != slot) continue;
    if (!job_state_.can_speculate_task(record.task)) {
      ++duplicate_count;
    } else if (container.launch_time && world_.now() - *container.launch_time >=
                                            config_.launch_overhead + config_.get_report_interval()) {
      candidates.push_back({record.task.index, *container.launch_time, containers_.get_progress(attempt)});
    }
  }
  TaskStatistics& stats = stats_[slot];
  stats.speculative = duplicate_count / 2;
  stats.running = job_state_.count_active_attempts(slot) - stats.speculative;
  const std::optional<int> task = select_straggler(config_, stats, candidates, world_.now());
  if (!task) return false;
  job_state_.add_straggler({mapreduce::to_task_type(slot), *task});
  schedule_heartbeat(world_.now());
  return true;
}

}  // namespace faultline::yarn
