#include "models/storm/tuple_flow_model.hpp"

#include <ranges>
#include <utility>

namespace faultline::storm {
namespace {

/// Ticks after an executor change that the loop guard never delays: enough to replay all pending tuples.
constexpr int ticks_after_change = 3;

}  // namespace

TupleFlowModel::TupleFlowModel(World& world, const Config& config, const Topology& topology,
                               Callback on_finished)
    : world_(world), config_(config), topology_(topology), on_finished_(std::move(on_finished)) {
  for (const DeliveryEstimate& estimate : topology.estimate_delivery(inputs_.get_unavailable_tasks())) {
    const TaskId task = topology.get_spouts()[spouts_.size()];
    spouts_.emplace_back(context_, topology.get_records(task),
                         topology.get_component(task).stage->stream.value().retention, estimate);
  }
  schedule_update(0_s);
}

void TupleFlowModel::update_executors(const ExecutorStatuses& executors) {
  advance_time();
  handle_worker_exits(executors);
  if (const TaskInputTable::Change change = inputs_.update_executors(executors); change.any) {
    context_.is_buffering = inputs_.is_buffering();
    const Fraction acked = inputs_.get_acker_share();
    for (auto [spout, estimate] :
         std::views::zip(spouts_, topology_.estimate_delivery(inputs_.get_unavailable_tasks()))) {
      estimate.acked = acked;
      spout.update_estimate(estimate, change.resumed);
    }
    unthrottled_ticks_ = ticks_after_change;
    if (std::exchange(backoff_until_, 0_s) > world_.now()) tick_timer_.cancel();
  }
  update_rates();
}

void TupleFlowModel::advance_time() {
  lag_monitor_.begin_change();
  for (Spout& spout : spouts_) spout.advance_time(world_.now());
  inputs_.advance_time();
  if (flow_) unaccounted_ += flow_usage_ * flow_->get_progress();
  flow_.reset();

  const ProcessingTotals repeated = context_.errors.repeated;
  const ProcessingTotals before = std::exchange(accounted_repeats_, repeated);
  const ResourceUsage lost{repeated.work - before.work, repeated.bytes - before.bytes};
  world_.account_work(JobId{}, WorkOutcome::lost, lost);
  unaccounted_ += lost * -1;
}

void TupleFlowModel::handle_worker_exits(const ExecutorStatuses& executors) {
  const auto has_exited = [&](TaskId task) {
    const int process = inputs_.get_status(task).process_id;
    return process != 0 && executors[topology_.get_tasks()[task].executor].process_id != process;
  };
  Bytes state;
  IdVector<TaskId, bool> dead_writers(topology_.get_tasks().size(), false);
  for (const TaskId task : dead_writers.get_ids()) {
    if (!has_exited(task)) continue;
    state += topology_.get_component(task).stage->state * topology_.get_tasks()[task].share;
    dead_writers[task] = topology_.get_component(task).is_buffered_sink();
  }
  if (state.is_positive()) {
    world_.record_event(
        event::RuleApplied{{"a failed worker's state is lost, because Storm does not replicate it"}});
    world_.account_work(JobId{}, WorkOutcome::lost, {{}, state});
  }
  const std::vector<DeliveryEstimate> flushed =
      buffers_output_ ? topology_.estimate_delivery(dead_writers) : std::vector<DeliveryEstimate>{};
  for (const auto [index, spout] : std::views::enumerate(spouts_)) {
    const bool rewinds = has_exited(topology_.get_spouts()[index]);
    if (buffers_output_ && flushed[index].complete < 1 && flushed[index].full.written.is_positive())
      spout.drop_sink_buffers(1 - flushed[index].executed.written / flushed[index].full.written, rewinds);
    if (rewinds) spout.rewind_to_commit();
  }
}

std::vector<double> TupleFlowModel::request_speeds() {
  std::vector<double> speeds;
  speeds.reserve(spouts_.size());
  for (auto [spout, task] : std::views::zip(spouts_, topology_.get_spouts())) {
    const bool can_read = inputs_.can_read(task) && !inputs_.is_buffer_full();
    spout.set_connected(can_read);
    speeds.push_back(can_read ? spout.request_speed() : 0);
  }
  return speeds;
}

Fraction TupleFlowModel::compute_late_share(const CapacityModel& capacity,
                                            const std::vector<double>& speeds) {
  if (!config_.is_tracking() || !config_.timeouts_enabled) return 0;
  Records throughput;
  Records arriving;
  Records backlog;
  Records pending;
  for (const auto& [spout, speed] : std::views::zip(spouts_, speeds)) {
    if (speed <= 0) continue;
    throughput += spout.get_records() * speed;
    arriving += spout.get_records() * (spout.is_replaying() ? 0 : arrivals_.get_speed(world_.now()));
    backlog += spout.get_records() * spout.get_ready_amount();
    pending += config_.max_spout_pending.value_or(0) > 0 ? Records{1} * *config_.max_spout_pending
                                                         : Records::make_unlimited();
  }
  if (!throughput.is_positive()) return 0;
  const Seconds full_queue_time = capacity.estimate_queue_time(capacity.compute_rates(speeds));
  const Fraction late = queues_.sample_late_share(
      world_.now(), {full_queue_time, Seconds{pending / throughput}, Seconds{backlog / throughput}});
  schedule_update(world_.now() + queues_.get_stable_time(arriving / throughput - (1 - late)));
  if (late > 0 && late_share_ == 0)
    world_.record_event(event::RuleApplied{
        {"queued tuples time out, and their replays fill the queues", "topology.max.spout.pending"}});
  return late;
}

void TupleFlowModel::update_rates() {
  update_timer_.cancel();
  std::vector<double> speeds = request_speeds();
  if (std::ranges::none_of(spouts_, &Spout::has_failures)) {
    inputs_.clear_missed_records();
    loop_guard_ = default_loop_guard;
  }
  const CapacityModel capacity(world_, config_, topology_, inputs_, spouts_);
  const std::vector<double> requested = speeds;
  const bool is_saturated = capacity.limit_speeds(speeds);
  if (!is_saturated) queues_.clear();
  late_share_ = is_saturated ? compute_late_share(capacity, speeds) : 0;
  if (late_share_ > 0) {
    for (auto [spout, request, speed] : std::views::zip(spouts_, requested, speeds)) {
      if (request > 0) speed = std::min(spout.get_max_speed(), request / std::max(1 - late_share_, 1e-9));
    }
    capacity.limit_speeds(speeds);
  }
  for (auto [spout, speed] : std::views::zip(spouts_, speeds))
    schedule_update(spout.set_speed(speed, late_share_));
  InputRates rates = capacity.compute_rates(speeds);
  if (std::ranges::max(speeds) > 0) start_flow(capacity, rates, speeds);
  schedule_update(inputs_.set_rates(std::move(rates)));
  schedule_update(arrivals_.find_rate_change(world_.now()));
  schedule_tick();

  flowing_ = inputs_.are_all_available();
  std::vector<Cursor> unprocessed;
  std::vector<Cursor> unpublished;
  for (const Spout& spout : spouts_) spout.append_cursors(unprocessed, unpublished);
  unprocessed_ = {std::move(unprocessed), world_.now()};
  unpublished_ = {std::move(unpublished), world_.now()};
  sample_lags();
  if (std::ranges::all_of(spouts_, &Spout::is_finished)) update_timer_.schedule_after(0_s, on_finished_);
}

// The flow represents constant work per second, and is replaced before it can complete.
void TupleFlowModel::start_flow(const CapacityModel& capacity, const InputRates& rates,
                                const std::vector<double>& speeds) {
  const Seconds span = arrivals_.get_end_time() + 1_s;
  Load load = capacity.make_load(rates, span * 2);
  load.set_min_duration(span * 2);
  load.set_work_unit({});
  Bytes byte_rate;
  for (const auto& [spout, speed] : std::views::zip(spouts_, speeds))
    byte_rate += spout.get_demand().executed.bytes * speed;
  flow_usage_ = ResourceUsage{capacity.compute_totals(rates).work, byte_rate} * (span * 2).value();
  flow_.emplace(world_, std::move(load), ProgressRange{}, Flow::Callbacks{[] {}});
  schedule_update(world_.now() + span);
}

void TupleFlowModel::schedule_tick() {
  const auto needs_ticks = [](const Spout& spout) {
    return spout.has_pending_tuples() || spout.is_failing();
  };
  if (tick_timer_.is_set() || !config_.is_tracking() || !config_.timeouts_enabled ||
      std::ranges::none_of(spouts_, needs_ticks))
    return;
  tick_timer_.schedule_at(ticks_.get_next_tick(std::max(world_.now(), backoff_until_)), [this] {
    const Seconds backoff_end = loop_guard_.record_failure(world_.now());
    unthrottled_ticks_ = std::max(0, unthrottled_ticks_ - 1);
    backoff_until_ = unthrottled_ticks_ > 0 ? 0_s : backoff_end;
    advance_time();
    for (Spout& spout : spouts_) spout.rotate_pending_tuples();
    update_rates();
  });
}

void TupleFlowModel::sample_lags() {
  lag_monitor_.flush();
  sample_timer_.schedule_at(std::min(unprocessed_.get_next_sample(arrivals_, world_.now()),
                                     unpublished_.get_next_sample(arrivals_, world_.now())),
                            [this] { sample_lags(); });
}

void TupleFlowModel::schedule_update(Seconds time) {
  if (time >= update_timer_.get_due_time()) return;
  update_timer_.schedule_at(time, [this] { refresh_state(); });
}

Fraction TupleFlowModel::get_visible_position() const {
  const Fraction written = unpublished_.get_position(world_.now());
  return buffers_output_ ? std::min(written, arrivals_.get_position(world_.now() - config_.flush_interval))
                         : written;
}

Seconds TupleFlowModel::estimate_catch_up() const {
  Seconds maximum;
  for (const Spout& spout : spouts_) maximum = std::max(maximum, spout.estimate_catch_up());
  return maximum;
}

Fraction TupleFlowModel::get_low_watermark() const {
  Fraction minimum = 1;
  for (const Spout& spout : spouts_) minimum = std::min(minimum, spout.get_low_watermark(world_.now()));
  return minimum;
}

std::optional<Stall> TupleFlowModel::describe_stall() const {
  if (inputs_.is_sink_blocked()) return Stall{streaming::sink_stall_cause, StallReason::connector};
  if (std::ranges::contains(inputs_.get_unavailable_tasks(), true) || inputs_.get_acker_share() < 1)
    return std::nullopt;
  if (!flowing_) return Stall{streaming::source_stall_cause, StallReason::connector};
  if (late_share_ > 0)
    return Stall{"its tuples time out in full queues, and their replays keep the queues full"};
  if (!config_.timeouts_enabled && std::ranges::any_of(spouts_, &Spout::has_pending_tuples))
    return Stall{"dropped tuples never time out"};
  return Stall{streaming::backlog_stall_cause};
}

void TupleFlowModel::close(WorkOutcome outcome) {
  advance_time();
  lag_monitor_.close(outcome == WorkOutcome::useful);
  // If all work was lost, the remainder is a rounding error of either sign.
  world_.account_work(JobId{}, outcome, {unaccounted_.work, std::max(unaccounted_.bytes, Bytes{})});
  miscounts_.report_totals(get_miscounts());
}

event::RecordErrorsCounted TupleFlowModel::get_miscounts() const {
  const ErrorTotals& errors = context_.errors;
  return {errors.repeated.written.value(), errors.missed.written.value(), errors.repeated.applied.value()};
}

}  // namespace faultline::storm
