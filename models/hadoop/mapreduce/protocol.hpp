#pragma once

#include <optional>
#include <vector>

#include "models/hadoop/mapreduce/job_in_progress.hpp"
#include "models/shuffle/output_log.hpp"
#include "models/storage/file.hpp"

namespace faultline {
class Shuffle;
}

// The messages between a TaskTracker and the JobTracker.
namespace faultline::mapreduce {

/// An attempt's state when it last saved its position, for record-level recovery.
struct SavedPosition {
  Fraction position = 0;
  ResourceUsage usage;
  File output;
};

struct LaunchAction {
  AttemptRef id;
  const JobSpec* job;
  Shuffle* shuffle;  ///< null for a job with no reduces
  TaskId task;
  int ordinal;  ///< unique among the task's attempts, also across submissions
  bool is_cleanup;
  bool skips_bad_record;
  const SavedPosition* resume_from;  ///< null: start from the beginning
};

struct AttemptStatus {
  enum class State : std::uint8_t { commit_pending, succeeded, failed };
  AttemptRef id;
  State state;
  FailureReason failure{};
  /// Passed to the JobTracker on success; otherwise the TaskTracker accounts the attempt's work.
  ResourceUsage usage{};
  File output{};
};

struct OutputReport {
  HadoopJobId job;
  OutputId output;
};

struct Heartbeat {
  std::vector<AttemptStatus> statuses;
  std::vector<OutputReport> failed_fetches;
  std::vector<OutputReport> unreadable_outputs;  ///< stored on this tracker
};

/// A TaskTracker's connection to its master. It replaces the heartbeats that are not simulated.
class TrackerLink {
 public:
  /// Requests that the next heartbeat of `node` be simulated, as it carries an update.
  virtual void request_heartbeat(NodeId node, int ended_attempts) = 0;
  /// The first heartbeat of `node` after `time`; nullopt while the JobTracker is unreachable or stalled.
  virtual std::optional<Seconds> get_next_heartbeat(NodeId node, Seconds time) const = 0;
  /// The time at which an attempt fails if it makes no progress from now on.
  virtual Seconds get_stall_deadline() const = 0;
  /// A reducer has requested an `output` that is no longer on the disk of `holder`.
  virtual void handle_missing_output(NodeId holder, OutputReport output) = 0;

 protected:
  ~TrackerLink() = default;
};

}  // namespace faultline::mapreduce
