#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/core/units.hpp"
#include "sim/scenario/fault.hpp"

namespace faultline {

/// The classification of executed work.
enum class WorkOutcome : std::uint8_t { useful, lost, speculative, abandoned };

enum class JobOutcome : std::uint8_t { succeeded, failed, stuck };

/// A host's state as shown in reports: the most severe condition that applies.
enum class HostCondition : std::uint8_t {
  up,
  degraded,
  partitioned,
  hung,
  standby,
  killed,
  crashed,
  removed
};

/// Counters that engines increment.
enum class Counter : std::uint8_t {
  failed_attempts,
  killed_attempts,
  speculative_attempts,
  restarts,
  checkpoints,
  failed_checkpoints,
  false_expiries,       ///< workers declared lost whose process was alive
  faulty_listings,      ///< a node with its own fault was added to the cluster's blacklist or graylist
  healthy_listings,     ///< any other node was added to one
  faulty_job_listings,  ///< the same two for one job's blacklist
  healthy_job_listings,
  lost_blocks,  ///< stored blocks whose replicas are all permanently lost
  // A query's recoveries, by the kind of data on the failed node.
  base_data_losses,
  intermediate_losses,
  base_and_intermediate_losses,
  two_level_losses,
};

/// Compute, and the bytes it read, sent and wrote (each counted once, regardless of replication).
struct ResourceUsage {
  Work work;
  Bytes bytes;

  bool operator==(const ResourceUsage&) const = default;
  ResourceUsage& operator+=(ResourceUsage other) { return *this = {work + other.work, bytes + other.bytes}; }
  friend ResourceUsage operator*(ResourceUsage usage, Fraction fraction) {
    return {usage.work * fraction, usage.bytes * fraction};
  }
};

/// A part of a job that is lost as a whole, such as a task or a region. The engine chooses `group` and
/// `number`, which must stay the same when the unit is re-executed.
struct WorkUnit {
  JobId job{};
  int group = 0;
  int number = 0;

  auto operator<=>(const WorkUnit&) const = default;
};

/// A rule of the real system, reported to explain an event. Both strings are literals.
struct Rule {
  const char* description = nullptr;  ///< a clause: "its heartbeats stopped for too long"
  const char* key = nullptr;          ///< the configuration key that controls it, if any
};

namespace event {

/// One fault occurrence, on any number of hosts; `host` is the first of them.
struct FaultInjected {
  FaultKind kind;
  NodeId host;
  int host_count = 1;
};
/// Every host starts `up`. A `removed` host is not billed.
struct HostChanged {
  NodeId host;
  HostCondition condition;
};
/// A master detects a fault that was injected at `since`.
struct FaultDetected {
  NodeId host;
  Seconds since;
  Rule rule{};
};
/// A master declares a worker lost. It may have detected the fault earlier.
struct WorkerLost {
  NodeId node;
  Rule rule;
};
/// Any other rule is triggered, such as a task timeout.
struct RuleApplied {
  Rule rule;
};
/// A job begins to recover from a failure, in whole or in part.
struct RecoveryStarted {
  JobId job;
  std::string cause;
};
/// A job is ready to deploy but has too few slots. May be recorded repeatedly while that lasts.
struct SlotsUnavailable {
  JobId job;
};
/// A job's tasks are sent to their workers. This ends the recovery back-off and any wait for slots.
struct DeploymentStarted {
  JobId job;
};
/// Cores ran from `since` until now. Metered by World, to verify the engines' accounting.
struct WorkComputed {
  NodeId node;
  Seconds since;
  Work work;
  WorkUnit unit{};
};
/// Like WorkComputed, for a job's work that needs no cores, such as a shuffle.
struct DataTransferred {
  NodeId node;
  Seconds since;
  JobId job;
};
/// From `since` until now, work that would have used `cores` cores was paused for a checkpoint.
struct WorkPaused {
  JobId job;
  Seconds since;
  double cores;
};
/// From `since` until now, cores copied checkpoints or stored exchanges. That is not part of the job's work.
struct CopyComputed {
  JobId job;
  Seconds since;
  Work work;
};
/// An engine classifies executed work. All computed work is accounted exactly once.
struct WorkAccounted {
  JobId job;
  WorkOutcome outcome;
  ResourceUsage usage;
  /// The discarded work is the latest work of `unit` on `node`. Unset matches any.
  std::optional<WorkUnit> unit{};
  std::optional<NodeId> node{};
};
/// Bytes written only to allow recovery.
struct RecoveryDataWritten {
  JobId job;
  Bytes bytes;
};
/// A job continues without part of its data: `share` of the data of the stage that dropped it.
struct DataDropped {
  JobId job;
  Fraction share;
};
struct CounterIncremented {
  Counter counter;
  int increment = 1;
};
struct JobSubmitted {
  JobId job;
};
/// The job failed and will be resubmitted: its abandoned work so far counts as lost.
struct JobResubmitted {
  JobId job;
};
/// One per job, including stuck jobs. `cause` is empty on success; otherwise it is identical for the same
/// reason, so that runs can be grouped by it.
struct JobEnded {
  JobId job;
  JobOutcome outcome;
  std::string cause;
};

/// The age of a stream's oldest unprocessed record, and of its oldest record not yet visible in the sink.
/// Both change linearly between consecutive events.
struct LagSampled {
  Seconds processing;
  Seconds visible;
};
/// From `since` until now the lags were not simulated: they repeated the `cycle` that ended then.
struct LagRepeated {
  Seconds since;
  Seconds cycle;
};
/// The time from resuming processing after a recovery to an empty backlog; unlimited if it never empties.
struct BacklogCleared {
  Seconds duration;
};
/// A stream's record errors at the end of the run.
struct RecordErrorsCounted {
  double duplicate_records;
  double lost_records;
  double overcounted_records;  ///< applied to state twice
};

}  // namespace event

using Event =
    std::variant<event::FaultInjected, event::HostChanged, event::FaultDetected, event::WorkComputed,
                 event::WorkAccounted, event::RecoveryDataWritten, event::DataDropped,
                 event::CounterIncremented, event::JobSubmitted, event::JobResubmitted, event::JobEnded,
                 event::LagSampled, event::LagRepeated, event::BacklogCleared, event::RecordErrorsCounted,
                 event::WorkerLost, event::RuleApplied, event::RecoveryStarted, event::DeploymentStarted,
                 event::DataTransferred, event::WorkPaused, event::CopyComputed, event::SlotsUnavailable>;

/// All events of one run, in time order.
struct EventLog {
  struct Entry {
    Seconds time;
    Event event;
  };
  std::vector<Entry> entries;
  Seconds end;  ///< when the last job ended, or the horizon
  /// False if no fault had any effect, so that the run is its own baseline.
  bool affected_by_faults = false;
};

}  // namespace faultline
