#pragma once

#include <map>
#include <vector>

#include "models/hadoop/mapreduce/job_config.hpp"
#include "sim/core/ids.hpp"

namespace faultline::mapreduce {

/// One job's blacklist (JobInProgress.addTrackerTaskFailure). Once it holds 25% of the cluster, the failures
/// are attributed to the job: the list is ignored and counting stops. On YARN (RMContainerRequestor) the
/// percentage is configurable, and counting continues.
class JobBlacklist {
 public:
  explicit JobBlacklist(const JobConfig& config) : config_(config) {}

  void set_cluster_size(int tracker_count) { tracker_count_ = tracker_count; }
  /// Returns whether this failure caused `host` to be blacklisted.
  bool add_failure(NodeId host) {
    if ((!is_enforced() && !config_.is_yarn()) || ++failures_[host] != config_.tracker_failures) return false;
    hosts_.push_back(host);
    return true;
  }
  int count_failures(NodeId host) const { return failures_.contains(host) ? failures_.at(host) : 0; }
  bool is_allowed(NodeId host) const {
    return !is_enforced() || count_failures(host) < config_.tracker_failures;
  }
  const std::vector<NodeId>& get_hosts() const { return hosts_; }

 private:
  bool is_enforced() const {
    const int percent = config_.is_yarn() ? config_.ignore_blacklist_percent : 25;
    return percent < 0 || 100 * static_cast<int>(hosts_.size()) < percent * tracker_count_;
  }

  const JobConfig& config_;
  int tracker_count_ = 0;
  std::map<NodeId, int> failures_;
  std::vector<NodeId> hosts_;
};

}  // namespace faultline::mapreduce
