#include "models/pipeline/stream/stream_partition.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace faultline::streaming {
namespace {

/// Minimum duration of the next catch-up attempt after contention delayed the previous one.
constexpr Seconds min_catch_up_time = 1_s;

}  // namespace

StreamPartition::StreamPartition(const Context& context, pipeline::Execution& execution,
                                 pipeline::OperatorGroup& group, Fraction origin,
                                 std::vector<SinkPartition*> sinks, bool has_run)
    : context_(context),
      execution_(execution),
      group_(group),
      origin_(origin),
      sinks_(std::move(sinks)),
      has_run_(has_run) {
  const pipeline::Dataflow& dataflow = execution.get_dataflow();
  for (const pipeline::StepInstances& instances : group.get_spec().steps) {
    const pipeline::Step& step = dataflow.get_step(instances.step);
    retention_ = std::min(retention_, dataflow.get_stage(step.stage).stream.value().retention);
    for (const pipeline::Operator& instance : instances.operators) {
      if (step.inputs.empty()) readers_.push_back({instance.slot, instance.share});
      if (step.writes_result) writers_.push_back({instance.slot, instance.share});
    }
  }
  const auto handle_change = [this] {
    if (!deployed_ && group_.is_running()) handle_deployment();
    update_rates();
  };
  group.set_stream_hooks({handle_change, [this] { restore_saved_progress(); },
                          [this](Seconds time) { return predict_progress(time); }});
}

Fraction StreamPartition::get_visible_position() const {
  const Fraction current = get_position();
  Fraction minimum = 1;
  for (const SinkPartition* sink : sinks_)
    minimum = std::min(minimum, sink->get_visible_position(current, buffered_));
  return minimum;
}

void StreamPartition::update_sinks() {
  if (!deployed_) return;
  for (SinkPartition* sink : sinks_) sink->advance_writers(get_position(), buffered_);
}

bool StreamPartition::is_flowing() const {
  if (!deployed_) return idle_position_ >= 1;
  return group_.is_finished() ||
         (group_.is_running() && !group_.is_stalled() && !starved_ && blocked_since_.is_unlimited());
}

void StreamPartition::handle_deployment() {
  context_.on_change();
  deployed_ = true;
  for (std::vector<ConnectorInstance>* instances : {&readers_, &writers_}) {
    for (ConnectorInstance& instance : *instances) {
      instance.node = execution_.get_node(instance.slot);
      instance.incarnation = hosts_[instance.node].incarnation;
    }
  }
  for (SinkPartition* sink : sinks_) sink->open(idle_position_, get_time());
  if (std::exchange(has_run_, true) && context_.should_skip_to_latest())
    skip_records(arrivals_.get_position(get_time()));
}

// Assumes full capacity, bounded by the source position.
Fraction StreamPartition::predict_progress(Seconds time) const {
  if (time.is_unlimited()) return 1;
  const Fraction progress = group_.get_progress();
  const Fraction arrived = (arrivals_.get_position(time) - origin_) / (1 - origin_);
  return std::max(progress,
                  std::min(arrived, progress + group_.get_capacity() * (time - get_time()).value()));
}

bool StreamPartition::can_reach(NodeId host, const std::vector<ConnectorInstance>& instances) const {
  return hosts_.probe_endpoint(host, {host}) == ConnectionResult::accepted &&
         (!hosts_.has_partition() || std::ranges::all_of(instances, [&](const ConnectorInstance& instance) {
           return hosts_.is_connected(instance.node, host);
         }));
}

Fraction StreamPartition::get_failed_share() const {
  if (!deployed_) return 1;
  Fraction total = 0;
  Fraction failed = 0;
  for (const ConnectorInstance& writer : writers_) {
    const HostState& host = hosts_[writer.node];
    const bool is_alive =
        host.incarnation == writer.incarnation && !host.frozen &&
        hosts_.probe_endpoint(writer.node, {cluster_.get_sink()}) == ConnectionResult::accepted;
    total += writer.share;
    failed += is_alive ? 0 : writer.share;
  }
  return failed > 0 ? failed / total : 0;
}

void StreamPartition::skip_records(Fraction target) {
  const Fraction from = get_position();
  if (target - from <= arrivals_.get_tolerance()) return;
  ++skip_count_;
  group_.skip_input((target - origin_) / (1 - origin_));
  for (SinkPartition* sink : sinks_) sink->skip_range(from, get_position());
}

void StreamPartition::update_rates() {
  if (!deployed_) return;
  context_.on_change();
  timer_.cancel();
  if (commit_pending_) commit_sinks();

  const bool is_active = group_.is_running() && !group_.is_stalled();
  const bool blocked = is_active && !can_reach(cluster_.get_sink(), writers_);
  if (blocked == blocked_since_.is_unlimited()) {
    blocked_since_ = blocked ? get_time() : Seconds::make_unlimited();
    if (context_.on_blocked) context_.on_blocked();
  }
  starved_ = !can_reach(cluster_.get_source(), readers_);
  const bool is_overdue = std::exchange(catch_up_time_, Seconds::make_unlimited()) <= get_time();
  if (!is_active || group_.is_paused()) return;
  if (!is_flowing()) {
    group_.throttle_flow(Seconds::make_unlimited());
    return;
  }
  if (!retention_.is_unlimited()) skip_records(arrivals_.get_position(get_time() - retention_));
  apply_throttle(is_overdue);
}

// Guarantees that the group cannot overtake the source before the next update_rates().
void StreamPartition::apply_throttle(bool is_overdue) {
  const double capacity = group_.get_capacity() * (1 - origin_);
  max_speed_ =
      capacity * std::min(hosts_[cluster_.get_source()].cpu_factor, hosts_[cluster_.get_sink()].cpu_factor);
  const double rate = arrivals_.get_speed(get_time());
  const Fraction current = get_position();
  const Fraction backlog = arrivals_.get_position(get_time()) - current;

  double speed = max_speed_;
  if (max_speed_ > rate && arrivals_.get_position(get_time()) < 1) {
    const Seconds drain_time{backlog / (max_speed_ - rate)};
    if (backlog <= arrivals_.get_tolerance()) {
      speed = rate;
    } else if (is_overdue && drain_time < min_catch_up_time) {
      speed = rate + backlog / min_catch_up_time.value();
      catch_up_time_ = get_time() + min_catch_up_time;
    } else {
      catch_up_time_ = get_time() + drain_time;
    }
  }
  group_.throttle_flow(speed < capacity ? Seconds{(1 - origin_) / speed} : 0_s);
  const double flush_interval = context_.connectors.flush_interval.value();
  buffered_ = std::min(speed * flush_interval, rate * flush_interval + std::max(0.0, backlog));

  schedule_update(catch_up_time_);
  if (speed <= 0) {
    if (is_behind()) return;
    for (SinkPartition* sink : sinks_) sink->flush_buffers(current);
    return;
  }
  schedule_update(arrivals_.get_next_sample(current, speed, get_time()));
  if (std::ranges::any_of(sinks_, &SinkPartition::is_buffered))
    schedule_update(arrivals_.get_next_sample(current - buffered_, speed, get_time()));
  if (speed == rate) return;
  schedule_update(arrivals_.get_next_expiry(current, retention_, get_time()));
  // The visible lag peaks when a replay reaches new records.
  for (const SinkPartition* sink : sinks_) {
    const Seconds replay{(sink->get_replay_end(buffered_) - current) / speed};
    if (replay > lag_resolution) schedule_update(get_time() + replay);
  }
}

// The number of cycles in which a lagging partition crosses no breakpoint and stays above the lag objective.
double StreamPartition::count_linear_cycles(Fraction step, Seconds cycle) const {
  double cycles = Seconds::make_unlimited().value();
  if (get_time() >= arrivals_.get_end_time()) return cycles;
  const Fraction current = get_position();
  if (const auto breakpoint = arrivals_.find_breakpoint(std::min(current, get_visible_position()) - step))
    cycles = (*breakpoint - current) / step - 1;
  const double read_rate = arrivals_.get_speed(arrivals_.get_arrival_time(current));
  if (!objective_ || read_rate <= 0 || read_rate == arrivals_.get_speed(get_time())) return cycles;
  const Seconds lag_decrease = Seconds{step / read_rate} - cycle;
  const Seconds excess = arrivals_.get_lag(current, get_time()) - cycle - *objective_;
  if (!excess.is_positive()) return 0;
  return lag_decrease.is_positive() ? std::min(cycles, excess / lag_decrease) : cycles;
}

double StreamPartition::count_repeats(Fraction advance, Seconds cycle, bool saturated) const {
  constexpr double unbounded = Seconds::make_unlimited().value();
  if (!has_flow() || advance <= 0) return unbounded;
  const double until_stop = (group_.get_stop_position() - group_.get_progress()) / advance;
  if (!is_behind()) return until_stop;
  const Fraction current = get_position();
  const auto is_replaying = [&](const SinkPartition* sink) { return sink->get_replay_end(0) > current; };
  if (std::ranges::any_of(sinks_, is_replaying)) return 0;
  const Fraction step = advance * (1 - origin_);
  const double linear_cycles = std::min(until_stop, count_linear_cycles(step, cycle));
  const Fraction net_advance = step - arrivals_.get_speed(get_time()) * cycle.value();
  if (std::abs(net_advance) <= arrivals_.get_tolerance()) return linear_cycles;

  // The backlog changes. That has no effect while the queues are full and the lag exceeds the objective.
  const Fraction margin = get_backlog() / 2;
  if (!saturated || (objective_ && arrivals_.get_lag(current + margin, get_time()) - cycle <= *objective_))
    return 0;
  const double until_expiry = (retention_ - arrivals_.get_lag(current, get_time())) / cycle;
  return std::min({linear_cycles, until_expiry, net_advance > 0 ? margin / net_advance : unbounded});
}

void StreamPartition::commit_sinks() {
  const Fraction failed = get_failed_share();
  for (SinkPartition* sink : sinks_) sink->commit_transactions(get_time(), failed);
  commit_pending_ = failed > 0;
}

void StreamPartition::restore_saved_progress() {
  if (!deployed_) return;
  context_.on_change();
  // If the source does not rewind, the output that the sinks have published remains valid.
  if (context_.should_skip_to_latest() && std::ranges::none_of(sinks_, &SinkPartition::is_transactional)) {
    pipeline::ProgressSnapshot snapshot = execution_.get_saved_progress();
    snapshot[group_.get_id()] = group_.get_progress();
    execution_.save_progress(snapshot);
  }
  idle_position_ = to_position(group_.get_saved_progress());
  const Fraction current = get_position();
  const Fraction failed = get_failed_share();
  for (SinkPartition* sink : sinks_) sink->abort_writers(current, idle_position_, buffered_, failed);
  deployed_ = false;
  commit_pending_ = true;
  buffered_ = 0;
  blocked_since_ = Seconds::make_unlimited();
  timer_.cancel();
}

void StreamPartition::mark_finished() {
  context_.on_change();
  idle_position_ = 1;
  deployed_ = false;
  timer_.cancel();
}

}  // namespace faultline::streaming
