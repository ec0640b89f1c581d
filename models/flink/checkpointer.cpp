#include "models/flink/checkpointer.hpp"

#include <utility>

#include "models/flink/state_transfer.hpp"

namespace faultline::flink {

Checkpointer::Checkpointer(PendingCheckpoint::Context context, World& world, Random phase_random)
    : context_(std::move(context)), world_(world), phase_random_(phase_random) {
  if (context_.config.has_checkpoints()) coordinator_.emplace(context_.config);
  if (context_.stream_runtime != nullptr && context_.config.replay)
    fast_forward_.emplace(world, *context_.stream_runtime);
}

void Checkpointer::start(pipeline::Execution& execution) {
  if (!coordinator_) return;
  execution_ = &execution;
  tasks_running_ = false;
  coordinator_->start(world_.now(), phase_random_.draw_fraction());
}

void Checkpointer::stop() {
  if (execution_ == nullptr) return;
  pending_.clear();
  deferred_.reset();
  if (commit_timer_.is_set()) execution_->set_paused(false);
  commit_timer_.cancel();
  if (fast_forward_) fast_forward_->reset();
  coordinator_->stop();
  execution_ = nullptr;
}

Checkpointer::Events Checkpointer::poll_events() {
  Events events;
  if (!is_active() || deferred_) return events;
  for (auto next = pending_.begin(); next != pending_.end();) {
    auto& [id, checkpoint] = *next++;
    checkpoint.advance_phase();
    if (checkpoint.is_complete()) {
      complete_checkpoint(id, events);
    } else if (checkpoint.get_error()) {
      fail_checkpoint(id, *checkpoint.get_error(), events);
    }
  }
  while (const auto id = coordinator_->find_expired_checkpoint(world_.now())) {
    world_.record_event(
        event::RuleApplied{{"a checkpoint exceeded its timeout", "execution.checkpointing.timeout"}});
    fail_checkpoint(*id, {"a checkpoint timed out"}, events);
  }
  return events;
}

void Checkpointer::start_checkpoint_if_due(bool awaited) {
  if (!is_active() || commit_timer_.is_set()) return;
  const Seconds now = world_.now();
  if (!std::exchange(tasks_running_, true)) coordinator_->drop_ticks(now);
  if (deferred_) {
    if (now < fast_forward_->get_resume_time()) return;
    fast_forward_->apply_skipped_cycles(*execution_);
    start_checkpoint(*std::exchange(deferred_, std::nullopt));
    return;
  }
  const Config& config = context_.config;
  const bool backlog = config.backlog_interval && context_.stream_runtime != nullptr &&
                       context_.stream_runtime->get_lag() > config.interval;
  const std::optional<CheckpointId> id = coordinator_->trigger_checkpoint(now, backlog);
  if (!id) return;
  if (fast_forward_ && (awaited || !pending_.empty())) fast_forward_->reset();
  if (fast_forward_ && pending_.empty() && fast_forward_->try_defer_checkpoint(*execution_, *coordinator_)) {
    deferred_ = id;
  } else {
    start_checkpoint(*id);
  }
}

void Checkpointer::request_checkpoint() {
  if (is_active()) coordinator_->request_checkpoint(world_.now());
}

Seconds Checkpointer::get_next_event_time() const {
  if (commit_timer_.is_set()) return commit_timer_.get_due_time();
  if (deferred_) return fast_forward_->get_resume_time();
  return execution_ != nullptr && tasks_running_ ? coordinator_->get_next_event_time()
                                                 : Seconds::make_unlimited();
}

// A committer runs in its task's thread, so it delays both records and the next barrier.
void Checkpointer::pause_for_commit() {
  const Seconds duration = context_.config.commit_time;
  if (context_.stream_runtime == nullptr || !duration.is_positive() ||
      !context_.stream_runtime->has_transactional_sink())
    return;
  if (!commit_timer_.is_set()) execution_->set_paused(true);
  commit_timer_.schedule_after(duration, [this] {
    execution_->set_paused(false);
    context_.on_update();
  });
}

// As many files become obsolete as `successor` adds, except where increments only extend a bounded job's
// state.
void Checkpointer::delete_subsumed_checkpoint(const CheckpointData& successor) {
  const Cluster& cluster = world_.cluster();
  const Config& config = context_.config;
  double file_count = 0;
  if (successor.is_full || context_.stream_runtime != nullptr) {
    const StateTransferCost cost{config, cluster};
    for (const StateShare& share : successor.state.shares) file_count += cost.count_files(share.bytes);
  }
  coordinator_->start_cleanup(world_.now(), file_count, config.get_request_time(cluster),
                              config.io_threads.value_or(cluster.node.cores));
}

void Checkpointer::complete_checkpoint(CheckpointId id, Events& events) {
  PendingCheckpoint& checkpoint = pending_.at(id);
  const CheckpointData& snapshot = checkpoint.get_snapshot();
  events.progress |= execution_->save_progress(snapshot.progress);
  if (context_.stream_runtime != nullptr) context_.stream_runtime->commit_checkpoint(snapshot.max_progress);
  if (fast_forward_) fast_forward_->record_completion(checkpoint);
  delete_subsumed_checkpoint(snapshot);
  context_.store.add_checkpoint(checkpoint.take_snapshot());
  pending_.erase(pending_.begin(), pending_.upper_bound(id));
  coordinator_->complete_checkpoint(id, world_.now());
  world_.increment_counter(Counter::checkpoints);
  ++events.completed;
  pause_for_commit();
}

void Checkpointer::fail_checkpoint(CheckpointId id, const PendingCheckpoint::Error& error, Events& events) {
  if (coordinator_->fail_checkpoint(id) || !error.failed_groups.empty()) events.failover = error;
  if (fast_forward_) fast_forward_->reset();
  pending_.erase(id);
  world_.increment_counter(Counter::failed_checkpoints);
  ++events.failed;
}

}  // namespace faultline::flink
