#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "models/hadoop/mapreduce/job_config.hpp"
#include "sim/core/ids.hpp"

namespace faultline {
enum class OutputId : std::int32_t;
}

namespace faultline::mapreduce {

/// `rejected`: the host responds but lacks the output. `read`: a read timeout or a broken transfer.
enum class FetchError : std::uint8_t { silent, refused, rejected, read };

/// The progress of a reducer's shuffle.
struct ShuffleState {
  int maps;
  int copied;
  Seconds started;
  Seconds last_copy;
  Seconds now;
};

/// A reducer's fetch failure policy (ReduceTask.ReduceCopier.fetchOutputs; on YARN,
/// ShuffleSchedulerImpl.copyFailed).
class FetchFailures {
 public:
  struct PendingOutput {
    OutputId output;
    int map;
  };
  struct FailureAction {
    bool should_abort = false;
    std::vector<OutputId> reports{};
    Seconds backoff{};  ///< for the whole host
  };

  /// The outputs that a YARN reducer requests from a host at once.
  static constexpr std::size_t maps_per_request = 20;

  explicit FetchFailures(const JobConfig& config) : config_(config) {}

  /// Records a failed request. `pending` lists, in order, the outputs still needed from `host`.
  FailureAction record_failure(NodeId host, std::span<const PendingOutput> pending, FetchError error,
                               const ShuffleState& shuffle);
  void record_copy(int map) { failed_maps_.erase(map); }
  void record_success(NodeId host, OutputId output) {
    host_failures_.erase(host);
    failures_.erase(output);
  }
  /// The uncopied maps that have reached the failure limit; on YARN, that have failed at least once.
  const std::set<int>& get_failed_maps() const { return failed_maps_; }

 private:
  bool is_reducer_faulty(const ShuffleState& shuffle) const;

  const JobConfig& config_;
  std::map<OutputId, int> failures_;
  std::map<NodeId, int> host_failures_;
  std::map<NodeId, std::set<Seconds>> penalties_;  ///< their expiry times
  std::set<int> failed_maps_;
  int total_failures_ = 0;
};

/// Whether `reports` make the master fail a finished map (JobInProgress.fetchFailureNotification). `reduces`
/// counts the running reduces; on YARN, those still in the shuffle phase.
inline bool should_fail_map(const JobConfig& config, int reports, int reduces) {
  return reports >= config.fetch_reports && reports >= config.fetch_reports_share * reduces;
}

}  // namespace faultline::mapreduce
