#include "models/trino/pipelined_query.hpp"

#include <algorithm>
#include <utility>

#include "models/pipeline/coordinator.hpp"
#include "models/runtime/copy_cost.hpp"
#include "models/trino/rules.hpp"

namespace faultline::trino {
namespace {

/// A retry runs with fewer slots instead of waiting for other queries, up to this slowdown factor.
constexpr double retry_slowdown = 2;
/// The minimum interval between checks of the deduplication buffer.
constexpr Seconds min_check_interval = 0.01_s;

}  // namespace

PipelinedQuery::PipelinedQuery(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow,
                               const Config& config, const Discovery& discovery)
    : JobMaster(coordinator, dataflow),
      config_(config),
      discovery_(discovery),
      worker_wait_(discovery, [this, &coordinator] {
        abandon_job();
        coordinator.remove_job(get_submission(), JobOutcome::failed, std::string{no_worker_cause});
      }) {
  for (const pipeline::StepId step : dataflow.get_plan().steps.get_ids()) {
    if (is_for_client(step)) result_size_ += dataflow.get_stage(step).output;
  }
}

bool PipelinedQuery::is_for_client(pipeline::StepId step) const {
  const pipeline::Step& planned = get_dataflow().get_step(step);
  return planned.writes_result && get_dataflow().get_stage(planned.stage).sink == Sink::client;
}

void PipelinedQuery::handle_admission() {
  if (!start_time_) start_time_ = now() + config_.planning_overhead;
}

void PipelinedQuery::start_attempt() {
  if (!check_deadline(start_time_.value())) return;
  if (backing_off_ && !discovery_.has_workers()) {
    retry_or_fail({std::string{no_worker_cause}});
    return;
  }
  if (std::exchange(backing_off_, false) || get_lease().count_held_slots() < get_lease().size()) {
    requeue_job(retry_slowdown);
    return;
  }
  create_execution();
  for (const pipeline::RegionId region : get_execution()->list_regions())
    get_execution()->deploy_region(region);
}

void PipelinedQuery::advance_job() {
  if (!get_execution()) start_attempt();
  if (!get_execution()) return;
  const std::optional<pipeline::Failure> failure =
      spool_failure_ ? spool_failure_ : get_execution()->poll_failure();
  if (failure) {
    retry_or_fail(*failure);
  } else {
    check_buffer();
  }
}

void PipelinedQuery::master_lost(bool has_lost_state) {
  if (has_lost_state) {
    fail("the coordinator was lost");
  } else if (get_execution()) {
    retry_or_fail({"the workers declared the coordinator lost", std::nullopt, false});
  }
}

void PipelinedQuery::retry_or_fail(const pipeline::Failure& failure) {
  if (config_.retry_policy == RetryPolicy::none || has_reached_limit(retry_count_, config_.query_retries)) {
    fail(config_.retry_policy == RetryPolicy::none ? failure.cause : "retry limit reached: " + failure.cause);
    return;
  }
  get_world().increment_counter(Counter::restarts);
  destroy_execution();
  spooling_.reset();
  spool_failure_.reset();
  spool_state_ = SpoolState::unused;
  backing_off_ = true;
  start_time_ = record_failure(failure, now() + compute_retry_delay(config_, retry_count_++));
  schedule_step_at(*start_time_);
}

// The coordinator pulls the result from every task of the final stage, and releases it only when all of those
// exchanges have ended, including those of earlier attempts.
void PipelinedQuery::handle_slot_change(pipeline::SlotId slot) {
  JobMaster::handle_slot_change(slot);
  if (!get_execution() || config_.retry_policy != RetryPolicy::query) return;
  const auto is_on_slot = [&](const pipeline::Step& step) {
    return step.writes_result && !get_execution()->get_layout().get_tasks(step.stage, slot).empty();
  };
  const NodeId node = get_execution()->get_node(slot);
  const ConnectionResult response = probe_worker(node);
  if (response == ConnectionResult::accepted ||
      std::ranges::none_of(get_dataflow().get_plan().steps, is_on_slot))
    return;
  exchange_deadlines_.try_emplace(
      node, now() + compute_failure_delay(get_world(), config_.get_exchange_policy(), node, response));
  if (subscription_) return;
  subscription_.emplace(get_world().get_hosts(), [this](NodeId /*host*/, const HostState& /*before*/) {
    const auto is_reachable = [this](const auto& entry) {
      return probe_worker(entry.first) == ConnectionResult::accepted;
    };
    if (std::erase_if(exchange_deadlines_, is_reachable) > 0) schedule_step();
  });
}

void PipelinedQuery::check_buffer() {
  if (config_.retry_policy != RetryPolicy::query || result_size_ <= config_.deduplication_buffer ||
      spool_state_ != SpoolState::unused)
    return;
  Bytes free_bytes = config_.deduplication_buffer;
  Bandwidth max_rate;
  for (const pipeline::OperatorGroup& group : get_execution()->get_groups()) {
    for (const pipeline::StepInstances& instances :
         get_execution()->get_layout().groups[group.get_id()].steps) {
      if (!is_for_client(instances.step)) continue;
      const Bytes output = get_dataflow().get_stage(instances.step).output;
      for (const pipeline::Operator& instance : instances.operators) {
        free_bytes -= output * (instance.share * group.get_progress());
        max_rate += Bandwidth{output.value() * instance.share * group.get_max_rate()};
      }
    }
  }
  if (free_bytes > Bytes{1}) {
    schedule_step_at(now() + std::max(free_bytes / max_rate, min_check_interval));
  } else if (config_.exchange_manager) {
    spool_state_ = SpoolState::writing;
    start_spooling({.load = Load{get_world().cluster()}, .writes = {{master_node_, result_size_}}});
  } else {
    fail("the result overflowed exchange.deduplication-buffer-size, and there is no exchange manager");
  }
}

void PipelinedQuery::start_spooling(OperationSpec spec) {
  const auto on_done = [this] {
    if (spool_state_ == SpoolState::writing) {
      spooled_ = spooling_->take_output(0);
      get_world().record_event(event::RecoveryDataWritten{get_job(), result_size_});
    }
    spool_state_ = spool_state_ == SpoolState::writing ? SpoolState::written : SpoolState::read;
    schedule_step();
  };
  const auto on_failure = [this](std::string cause) {
    spool_failure_ = {std::move(cause)};
    schedule_step();
  };
  spec.load.set_min_duration(to_core_time(compute_copy_work(config_.copy_time, result_size_)));
  spooling_.emplace(get_dataflow().get_file_system(), std::move(spec), ProgressRange{},
                    Operation::Callbacks{on_done, on_failure});
}

bool PipelinedQuery::is_result_delivered() {
  if (config_.retry_policy != RetryPolicy::query) return true;
  // Without a retry, the result has been pulled completely.
  if (retry_count_ > 0 && !std::ranges::all_of(exchange_deadlines_, [this](const auto& entry) {
        return check_deadline(entry.second);
      }))
    return false;
  if (spool_state_ == SpoolState::written) {
    spool_state_ = SpoolState::reading;
    OperationSpec spec{Load{get_world().cluster()}};
    add_file_reads(spooled_, result_size_, master_node_, spec.reads);
    start_spooling(std::move(spec));
  }
  return result_size_ <= config_.deduplication_buffer || spool_state_ == SpoolState::read;
}

}  // namespace faultline::trino
