#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "models/runtime/engine.hpp"
#include "models/storm/capacity_model.hpp"
#include "models/storm/low_watermark.hpp"
#include "models/storm/queue_model.hpp"
#include "models/storm/timers.hpp"
#include "models/streaming/lag_monitor.hpp"
#include "models/streaming/miscount_reporter.hpp"
#include "sim/resources/flow.hpp"

namespace faultline::storm {

/// The fluid model of a topology's tuples. It throttles the spouts, runs their work as one flow and accounts
/// for duplicate and lost records.
class TupleFlowModel final : private streaming::StreamProgress {
 public:
  TupleFlowModel(World& world, const Config& config, const Topology& topology, Callback on_finished);

  /// Call when an executor or any host may have changed.
  void update_executors(const ExecutorStatuses& executors);
  /// The lowest stream position that may still be emitted.
  Fraction get_low_watermark() const;
  Fraction get_buffered_share(int worker_id) const { return inputs_.get_buffered_share(worker_id); }
  /// Why the stream has not finished; empty if the cause is its workers.
  std::optional<Stall> describe_stall() const;
  /// Stops all work and accounts the part that is not lost as `outcome`.
  void close(WorkOutcome outcome);

 private:
  Fraction get_processed_position() const override { return unprocessed_.get_position(world_.now()); }
  Fraction get_visible_position() const override;
  bool is_flowing() const override { return flowing_; }
  bool is_behind() const override { return std::ranges::any_of(spouts_, &Spout::is_behind); }
  Seconds estimate_catch_up() const override;

  event::RecordErrorsCounted get_miscounts() const;
  void advance_time();
  void handle_worker_exits(const ExecutorStatuses& executors);
  void update_rates();
  void refresh_state() {
    advance_time();
    update_rates();
  }
  std::vector<double> request_speeds();
  Fraction compute_late_share(const CapacityModel& capacity, const std::vector<double>& speeds);
  void start_flow(const CapacityModel& capacity, const InputRates& rates, const std::vector<double>& speeds);
  void schedule_tick();
  void sample_lags();
  void schedule_update(Seconds time);

  World& world_;
  const Config& config_;
  const Topology& topology_;
  Callback on_finished_;
  streaming::ArrivalSchedule arrivals_{world_.get_workload().stream.value()};
  Spout::Context context_{config_, arrivals_, topology_.get_complete_latency(),
                          make_schedule(world_, "commits", config_.commit_period)};
  std::vector<Spout> spouts_;
  PeriodicSchedule ticks_ = make_schedule(world_, "ticks", config_.message_timeout);
  RetryLoopGuard loop_guard_ = default_loop_guard;
  Seconds backoff_until_;
  int unthrottled_ticks_ = 0;
  TaskInputTable inputs_{world_, config_, topology_};
  QueueModel queues_{config_.message_timeout};
  bool buffers_output_ =
      std::ranges::any_of(topology_.get_components(), &Topology::Component::is_buffered_sink);
  bool flowing_ = false;
  Fraction late_share_ = 0;

  std::optional<Flow> flow_;
  ResourceUsage flow_usage_;
  ResourceUsage unaccounted_;
  ProcessingTotals accounted_repeats_;

  LowWatermark unprocessed_;
  LowWatermark unpublished_;
  streaming::LagMonitor lag_monitor_{world_, arrivals_, *this};
  streaming::MiscountReporter miscounts_{world_, [this] {
                                           refresh_state();
                                           return get_miscounts();
                                         }};
  Timer update_timer_{world_.get_clock()};
  Timer tick_timer_{world_.get_clock()};
  Timer sample_timer_{world_.get_clock()};
};

}  // namespace faultline::storm
