#pragma once

#include <functional>
#include <optional>

#include "models/dataflow/arrivals.hpp"
#include "sim/world/world.hpp"

namespace faultline::streaming {

/// Why a stream is behind, in every streaming engine.
inline constexpr const char* sink_stall_cause = "waiting for the sink";
inline constexpr const char* source_stall_cause = "waiting for the source";
inline constexpr const char* backlog_stall_cause = "too slow to process its backlog";

/// The current progress of a stream, measured at its slowest partition.
class StreamProgress {
 public:
  virtual Fraction get_processed_position() const = 0;
  virtual Fraction get_visible_position() const = 0;
  /// Whether every partition is consuming records.
  virtual bool is_flowing() const = 0;
  virtual bool is_behind() const = 0;
  /// The time to drain the backlog while records arrive at their mean rate.
  virtual Seconds estimate_catch_up() const = 0;

 protected:
  ~StreamProgress() = default;
};

/// Records a stream's lags whenever their slope may change, and the duration of each catch-up. It is active
/// only while records arrive.
class LagMonitor {
 public:
  LagMonitor(World& world, const ArrivalSchedule& arrivals, const StreamProgress& progress);

  /// Call before a state change. Records the lags now, and again after all events at the current time.
  void begin_change();
  /// Records the lags after a change without waiting for the remaining events at the current time.
  void flush();
  /// Call at the end of the run.
  void close(bool succeeded);

 private:
  void record_lags();
  void handle_host_change(NodeId host, const HostState& before);
  void track_catch_up();

  World& world_;
  const ArrivalSchedule& arrivals_;
  const StreamProgress& progress_;
  Timer flush_timer_{world_.get_clock()};
  bool has_flowed_ = false;
  bool disrupted_ = false;
  std::optional<Seconds> resume_time_;
  Seconds first_forecast_;  ///< estimated at `resume_time_`
  /// The estimated duration of a catch-up that the end of the stream truncated.
  std::optional<Seconds> forecast_;
  Hosts::Subscription subscription_{world_.get_hosts(),
                                    std::bind_front(&LagMonitor::handle_host_change, this)};
};

}  // namespace faultline::streaming
