#include "models/flink/checkpoint.hpp"

#include <algorithm>
#include <utility>

#include "models/flink/state_transfer.hpp"

namespace faultline::flink {
namespace {

constexpr Fraction barrier_epsilon = 1e-12;
/// A barrier delayed by other traffic is rechecked after at least this fraction of its age.
constexpr Fraction barrier_precision = 0.01;

/// The total number of records that a group of a streaming job reads.
Records count_source_records(const pipeline::Execution& execution, pipeline::OperatorGroupId group) {
  Records records;
  for (const pipeline::StepInstances& instances : execution.get_layout().groups[group].steps) {
    const Stage& stage = execution.get_dataflow().get_stage(instances.step);
    for (const pipeline::Operator& instance : instances.operators)
      records += stage.stream.value().read * instance.share;
  }
  return records;
}

}  // namespace

PendingCheckpoint::PendingCheckpoint(const Context& context, pipeline::Execution& execution)
    : context_(context), execution_(execution), overrun_(execution.get_groups().size()) {}

PendingCheckpoint::~PendingCheckpoint() {
  if (phase_ == Phase::pausing) execution_.set_paused(false);
  end_upload();
}

void PendingCheckpoint::advance_phase() {
  if (phase_ == Phase::triggering && execution_.can_reach_slots(next_slot_)) inject_barriers();
  if (phase_ == Phase::aligning) {
    while (!barriers_.empty() && check_barrier(barriers_.back())) barriers_.pop_back();
    if (barriers_.empty()) start_sync_phase();
  }
  if (phase_ == Phase::acknowledging && execution_.can_reach_slots(next_slot_)) start_finalization();
}

// Queued data is limited by the available input, so a stream without lag has empty queues.
Fraction PendingCheckpoint::get_available_input(const pipeline::OperatorGroup& group) const {
  return stream_ != nullptr ? stream_->get_partition(group.get_id()).get_available_progress()
                            : 1 - group.get_progress();
}

void PendingCheckpoint::inject_barriers() {
  phase_ = Phase::aligning;
  next_slot_ = {};
  const bool slow_sink = stream_ != nullptr && stream_->is_sink_slow();
  for (const pipeline::OperatorGroup& group : execution_.get_groups()) {
    if (!group.is_running() && !group.is_stalled()) continue;
    const Fraction input = get_available_input(group);
    InFlightData in_flight =
        input > 0 ? compute_in_flight_data(config_, execution_, group, slow_sink) : InFlightData{};
    had_full_queues_ &= input >= 2 * (in_flight.longest_path + in_flight.longest_hop);
    Fraction wait = std::min(input, in_flight.longest_path);
    if (config_.guarantee == Guarantee::at_least_once && has_multiple_channels(execution_, group)) {
      // A task's barriers arrive uniformly over an interval, so the average channel overruns by half of it.
      const Fraction overrun = std::min(wait, in_flight.longest_hop) / 2;
      overrun_[group.get_id()] = std::max(overrun, group.get_max_rate() * config_.barrier_spread.value() / 2);
      wait += overrun;
    }
    barriers_.push_back({&group, group.get_progress() + wait, std::move(in_flight)});
  }
}

bool PendingCheckpoint::check_barrier(const Barrier& barrier) {
  const pipeline::OperatorGroup& group = *barrier.group;
  const bool waits_for_sink =
      stream_ != nullptr && !stream_->get_partition(group.get_id()).get_block_start_time().is_unlimited();
  if (group.is_stalled() || waits_for_sink) return false;
  const Fraction remaining = std::min(barrier.position - group.get_progress(), get_available_input(group));
  if (remaining <= barrier_epsilon) return true;

  Seconds next_check =
      config_.is_unaligned() ? start_time_ + config_.aligned_timeout : Seconds::make_unlimited();
  if (next_check <= world_.now()) {
    for (const auto& [instance, node, bytes] : barrier.in_flight.shares)
      snapshot_.buffers.shares.push_back(
          {instance, node, bytes * (remaining / barrier.in_flight.longest_path)});
    return true;
  }
  if (group.get_max_rate() > 0) {
    const Seconds min_delay = std::max((world_.now() - start_time_) * barrier_precision, 0.001_s);
    next_check =
        std::min(next_check, world_.now() + std::max(Seconds{remaining / group.get_max_rate()}, min_delay));
  }
  timer_.schedule_at(next_check, context_.on_update);
  return false;
}

void PendingCheckpoint::start_sync_phase() {
  snapshot_.progress = snapshot_.max_progress = execution_.capture_progress();
  for (const pipeline::OperatorGroupId group : overrun_.get_ids()) {
    const Fraction max_position = snapshot_.max_progress[group];
    if (overrun_[group] <= 0 || max_position >= 1) continue;
    snapshot_.progress[group] =
        std::max(execution_.get_saved_progress()[group], max_position - overrun_[group]);
    if (stream_ != nullptr)
      snapshot_.overcounted[group] =
          count_source_records(execution_, group) * (max_position - snapshot_.progress[group]);
  }
  std::vector<pipeline::OperatorGroupId> timed_out_groups;
  if (stream_ != nullptr) timed_out_groups = stream_->prepare_commit(snapshot_.max_progress);
  if (!timed_out_groups.empty()) {
    phase_ = Phase::uploading;
    error_ = {"a transaction timed out before its checkpoint", std::move(timed_out_groups)};
    context_.on_update();
    return;
  }
  if (!config_.sync_pause.is_positive()) {
    start_upload();
    return;
  }
  phase_ = Phase::pausing;
  execution_.set_paused(true);
  timer_.schedule_after(config_.sync_pause, [this] {
    execution_.set_paused(false);
    start_upload();
    context_.on_update();
  });
}

OperationSpec PendingCheckpoint::make_upload_demand() {
  snapshot_.is_full = context_.store.needs_full_upload();
  snapshot_.state.shares = context_.store.compute_upload_shares(snapshot_.progress);
  Load load(world_.cluster());
  // A checkpoint without state still needs the store, for its metadata.
  load.add_endpoint({world_.cluster().get_store(), ProcessRole::datanode});
  const auto add_writes = [this](StateUpload& upload) {
    const std::map<NodeId, Bytes> sizes = upload.compute_file_sizes();
    for (const auto& [node, size] : sizes) {
      writes_.push_back({node, size, static_cast<int>(sizes.size())});
      files_.push_back(&upload.files[node]);
    }
  };
  add_writes(snapshot_.state);
  load.set_protected_job(execution_.get_dataflow().get_id());
  const StateTransferCost cost{config_, world_.cluster()};
  for (const StateShare& share : snapshot_.state.shares) cost.add_upload(load, share.node, share.bytes);
  for (const StateShare& share : snapshot_.buffers.shares) cost.add_buffers(load, share.node, share.bytes);
  // RocksDB's incremental files are already on the local disk.
  if (config_.has_local_backup() && !config_.is_incremental()) {
    for (const WriteRequest& write : writes_) {
      load.add_disk_io({write.writer}, write.bytes);
      local_copy_ += write.bytes;
    }
  }
  add_writes(snapshot_.buffers);
  return {load, {}, writes_};
}

void PendingCheckpoint::start_upload() {
  phase_ = Phase::uploading;
  const auto on_done = [this] {
    for (std::size_t write = 0; write < files_.size(); ++write) *files_[write] = upload_->take_output(write);
    end_upload();
    phase_ = Phase::acknowledging;
    context_.on_update();
  };
  const auto on_failure = [this](const std::string& cause) {
    error_ = {"a checkpoint could not be stored: " + cause};
    context_.on_update();
  };
  upload_.emplace(execution_.get_dataflow().get_file_system(), make_upload_demand(), ProgressRange{},
                  Operation::Callbacks{on_done, on_failure});
}

void PendingCheckpoint::end_upload() {
  if (!upload_) return;
  written_ = local_copy_;
  for (const WriteRequest& write : writes_) written_ += write.bytes;
  written_ = written_ * upload_->get_progress();
  upload_.reset();
  if (!written_.is_positive()) return;
  world_.record_event(event::RecoveryDataWritten{execution_.get_dataflow().get_id(), written_});
  if (stream_ != nullptr) stream_->update_rates();
  execution_.realign_flows();
}

void PendingCheckpoint::start_finalization() {
  const Seconds duration = config_.get_finalization_time(world_.cluster());
  phase_ = duration.is_positive() ? Phase::finalizing : Phase::complete;
  if (is_complete()) return;
  Load load(world_.cluster());
  load.add_endpoint({world_.cluster().get_store(), ProcessRole::datanode});
  load.set_min_duration(duration);
  finalization_.emplace(world_, std::move(load), ProgressRange{}, Flow::Callbacks{[this] {
                          phase_ = Phase::complete;
                          context_.on_update();
                        }});
}

}  // namespace faultline::flink
