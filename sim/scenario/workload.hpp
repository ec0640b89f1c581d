#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/core/units.hpp"
#include "sim/scenario/distribution.hpp"

namespace faultline {

/// `forward` connects task i to task i, so both stages have the same task count.
enum class Exchange : std::uint8_t { all_to_all, forward, broadcast };
/// `storage` and `client` are for bounded jobs; the others are for streams.
enum class Sink : std::uint8_t { storage, client, transactional, flushing, buffered };

/// A record count. The model is a fluid approximation, so it may be fractional.
using Records = Quantity<struct RecordsDimension>;

/// The totals of one stream stage over the stream's duration.
struct Throughput {
  Records read;  ///< from the source; only for a stage with no input edges
  Bytes read_bytes;
  Records emitted;
  Seconds retention = Seconds::make_unlimited();
  Bytes state_change;  ///< bytes of state rewritten; may be unlimited
};

struct Edge {
  StageId from{};
  Exchange exchange = Exchange::all_to_all;
  bool build = false;  ///< consumed completely before the stage's other inputs
};

/// Sizes and times are final: the reader has applied workload.scale and the default for `state`.
struct Stage {
  std::string name;
  int tasks = 0;
  std::variant<Distribution, std::vector<Seconds>> task_time{};
  Bytes input{};
  Bytes output{};  ///< each consumer stage receives all of it
  std::vector<Edge> from{};
  bool blocking = false;
  Bytes state{};
  double skew = 1;
  Sink sink = Sink::storage;  ///< for a stage with no consumers
  /// Set for a stream. `task_time` and `output` are then totals over its duration, and `state` is constant.
  std::optional<Throughput> stream{};
};

struct Job {
  std::string name;
  Seconds submit;
  IdVector<StageId, Stage> stages{};  ///< in topological order
  std::optional<int> nodes{};         ///< the maximum number of nodes in use at once
  Seconds queued{};                   ///< the delay from submission to admission by the engine

  /// Returns the number of outgoing edges of each stage.
  IdVector<StageId, int> count_consumers() const;
};

/// A job whose input arrives over time.
struct Stream {
  Seconds duration;
  /// The relative source rate in each of equal intervals of a day.
  std::vector<double> daily_profile;
  std::optional<Seconds> lag_objective;

  /// Returns the length of one interval of `daily_profile`.
  Seconds get_step_duration() const { return 86400_s / static_cast<double>(daily_profile.size()); }
  /// Integrates `daily_profile` from the start of the run, which is the start of a day, to `time`.
  double integrate_profile(Seconds time) const;
};

struct Workload {
  IdVector<JobId, Job> jobs;       ///< in submission order
  Seconds warmup;                  ///< jobs submitted before this time are excluded from the metrics
  std::optional<Stream> stream{};  ///< set if the only job is a stream
};

}  // namespace faultline
