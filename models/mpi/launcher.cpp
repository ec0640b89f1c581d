#include "models/mpi/launcher.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/dataflow/estimate.hpp"

namespace faultline::mpi {
namespace {

using pipeline::OperatorGroup;
using pipeline::SlotId;

/// In lockstep, the whole job is one region.
constexpr pipeline::RegionId all_ranks{0};
constexpr Fraction epsilon = 1e-9;

/// The duration of a blocking all-reduce among distinct `nodes`, with the faster of two algorithms: recursive
/// doubling, and reduce-scatter followed by all-gather.
Seconds estimate_all_reduce(const World& world, const std::set<NodeId>& nodes, Bytes size) {
  const Cluster& cluster = world.cluster();
  Bandwidth slowest = Bandwidth::make_unlimited();
  bool spans_racks = false;
  for (const NodeId node : nodes) {
    slowest = std::min(slowest, cluster.node.nic * world.get_hosts()[node].network_factor);
    spans_racks |= cluster.get_rack(node) != cluster.get_rack(*nodes.begin());
  }
  // Ranks are ordered by rack, so the data crosses each uplink once in each direction.
  if (spans_racks) slowest = std::min(slowest, cluster.rack_uplink);
  const auto count = static_cast<double>(nodes.size());
  const Seconds latency = cluster.latency * (spans_racks ? 4 : 2);
  const double rounds = std::ceil(std::log2(count));
  const Seconds doubling = (latency + size / slowest) * rounds;
  const Seconds scatter_and_gather = 2 * (latency * rounds + size * (1 - 1 / count) / slowest);
  return std::min(doubling, scatter_and_gather);
}

}  // namespace

// A job that fits the cluster has one rank per task. A wider job keeps its initial rank count.
std::optional<int> Launcher::get_required_slots() const {
  if (restart_state_.ranks > 0) return restart_state_.ranks;
  const int parallelism = pipeline::get_max_parallelism(get_dataflow().get_job());
  const int max_slots = pipeline::count_usable_slots(
      get_dataflow().get_job(), get_world().cluster().get_node_count(), get_rules().slots_per_node);
  return max_slots == parallelism ? std::optional{parallelism} : std::nullopt;
}

void Launcher::handle_slot_loss(SlotId /*slot*/) {
  if (phase_ != Phase::waiting) failure_ = {"a rank was lost", std::nullopt, false};
}

void Launcher::handle_slot_change(SlotId slot) {
  JobMaster::handle_slot_change(slot);
  if (checkpointer_) checkpointer_->invalidate_timing();
  throttled_groups_.clear();
  const NodeId node = get_workers().get_node(get_lease()[slot].value());
  if (!get_world().get_hosts()[node].preemption_pending) {
    preempting_nodes_.erase(node);
  } else if (config_.checkpoint_on_notice && preempting_nodes_.insert(node).second) {
    has_notice_ = true;
  }
}

void Launcher::master_lost(bool /*state_lost*/) {
  if (phase_ != Phase::waiting) abort_attempt({"the launcher was lost", std::nullopt, false});
}

void Launcher::advance_job() {
  if (!failure_ && phase_ == Phase::running) failure_ = get_execution()->poll_failure();
  if (failure_) abort_attempt(*std::exchange(failure_, std::nullopt));
  if (has_ended()) return;
  if (phase_ == Phase::waiting && check_deadline(phase_end_) && acquire_rank_slots()) {
    phase_ = Phase::relaunching;
    get_world().record_event(event::DeploymentStarted{get_job()});
    phase_end_ = now() + (std::exchange(restart_state_.has_run, true) ? config_.restore_overhead : 0_s);
    if (++attempts_ > 1) get_world().increment_counter(Counter::restarts);
  }
  if (phase_ == Phase::relaunching && check_deadline(phase_end_)) launch_ranks();
  if (phase_ != Phase::running || !get_execution()->is_running()) return;
  throttle_for_collectives();
  trigger_checkpoint_if_due();
}

bool Launcher::acquire_rank_slots() {
  std::vector<SlotId> vacant;
  for (int rank = 0; rank < get_lease().size(); ++rank) {
    if (!get_lease()[SlotId{rank}]) vacant.push_back(SlotId{rank});
  }
  if (std::cmp_less_equal(vacant.size(), get_lease().count_available_slots())) {
    get_lease().fill_slots(vacant);
    return true;
  }
  discard_execution();
  requeue_job(1);
  return false;
}

void Launcher::discard_execution() {
  checkpointer_.reset();
  destroy_execution();
}

void Launcher::launch_ranks() {
  if (!get_execution()) {
    create_execution([this](pipeline::RegionId /*region*/) { return checkpointer_->make_restore_demand(); });
    const auto on_saved = [this] {
      record_progress();
      schedule_step();
    };
    const auto on_failure = [this](const std::string& cause) {
      failure_ = {"a checkpoint could not be stored: " + cause};
      schedule_step();
    };
    checkpointer_.emplace(config_, *get_execution(), restart_state_.files,
                          Checkpointer::Callbacks{on_saved, on_failure});
  }
  phase_ = Phase::running;
  unsaved_work_ = {};
  running_since_.reset();
  has_notice_ = false;
  throttled_groups_.clear();
  checkpointer_->invalidate_timing();
  get_execution()->deploy_region(all_ranks);
}

// Ranks do not compute during a collective, so its duration is added to their compute time.
void Launcher::throttle_for_collectives() {
  if (!config_.collective_interval) return;
  std::vector<bool> running;
  for (const OperatorGroup& group : get_execution()->get_groups()) running.push_back(group.is_running());
  if (std::exchange(throttled_groups_, running) == running) return;
  for (OperatorGroup& group : get_execution()->get_groups()) {
    if (!group.is_running() || group.get_capacity() <= 0) continue;
    std::set<NodeId> nodes;
    Work max_work;
    for (const pipeline::StepInstances& instances : group.get_spec().steps) {
      for (const pipeline::Operator& rank : instances.operators) {
        nodes.insert(get_execution()->get_node(rank.slot));
        max_work = std::max(max_work, rank.work);
      }
    }
    const double collectives = to_core_time(max_work) / *config_.collective_interval;
    group.throttle_flow(
        Seconds{1 / group.get_capacity()} +
        estimate_all_reduce(get_world(), nodes, config_.collective_size / config_.collective_efficiency) *
            collectives);
  }
}

void Launcher::trigger_checkpoint_if_due() {
  if (running_since_) unsaved_work_ += (now() - *std::exchange(running_since_, std::nullopt)) * speed_;
  const std::deque<OperatorGroup>& groups = get_execution()->get_groups();
  if (checkpointer_->is_busy() || std::ranges::any_of(groups, &OperatorGroup::is_stalled)) return;
  // The interval is measured in work, which in lockstep advances at the speed of the slowest rank.
  speed_ = 1;
  for (int rank = 0; rank < get_lease().size(); ++rank)
    speed_ = std::min(speed_, get_world().get_hosts()[get_execution()->get_node(SlotId{rank})].cpu_factor);
  const Seconds next = now() + (config_.checkpoint_interval - unsaved_work_) / speed_;
  if (!std::exchange(has_notice_, false) && next > now() + Seconds{epsilon}) {
    running_since_ = now();
    schedule_step_at(next);
  } else if (std::ranges::any_of(groups,
                                 [](const auto& item) { return item.get_progress() < 1 - epsilon; })) {
    unsaved_work_ = {};
    checkpointer_->start_checkpoint();
  }
}

void Launcher::abort_attempt(const pipeline::Failure& failure) {
  const bool unreadable = phase_ == Phase::running && failure.can_recur && !get_execution()->is_running();
  phase_ = Phase::waiting;
  failure_.reset();
  if (checkpointer_) checkpointer_->cancel();
  if (unreadable) {
    discard_execution();
    restart_state_.files.clear();
    get_world().account_work(get_job(), WorkOutcome::lost, get_dataflow().reset_progress());
  }
  if (has_reached_limit(attempts_, config_.max_attempts)) {
    fail_retaining_checkpoint("aborted: " + failure.cause);
    return;
  }
  if (get_execution()) get_execution()->cancel_regions({&all_ranks, 1});
  phase_end_ = record_failure(failure, now() + config_.restart_delay);
}

}  // namespace faultline::mpi
