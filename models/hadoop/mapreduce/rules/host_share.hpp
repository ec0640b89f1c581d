#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "models/hadoop/mapreduce/ids.hpp"
#include "models/task/node_quota.hpp"

namespace faultline::mapreduce {

/// One Hadoop job's part of the host quota shared by its chain. The job holds a host until it has released it
/// and none of its maps runs there. Reduces may wait for maps, so they must not block maps from using another
/// host: they have a separate quota.
class HostShare {
 public:
  /// A null `quota` allows every host.
  HostShare(std::shared_ptr<task::NodeQuota> quota, std::optional<int> max_hosts)
      : quota_(std::move(quota)), reduce_quota_(max_hosts) {}
  HostShare(const HostShare&) = delete;
  HostShare& operator=(const HostShare&) = delete;
  ~HostShare() {
    for (const NodeId host : held_) quota_->remove_task(host);
    for (const auto& [attempt, host] : maps_) quota_->remove_task(host);
  }

  bool is_allowed(NodeId host) const { return !quota_ || quota_->is_allowed(host); }
  bool is_reduce_allowed(NodeId host) const { return reduce_quota_.is_allowed(host); }
  void add_attempt(AttemptId attempt, Slot slot, NodeId host) {
    if (!quota_) return;
    if (held_.insert(host).second) quota_->add_task(host);
    if (slot == Slot::map && maps_.emplace(attempt, host).second) quota_->add_task(host);
    if (slot == Slot::reduce && reduces_.emplace(attempt, host).second) reduce_quota_.add_task(host);
  }
  void remove_attempt(AttemptId attempt) {
    if (const auto entry = maps_.extract(attempt)) quota_->remove_task(entry.mapped());
    if (const auto entry = reduces_.extract(attempt)) reduce_quota_.remove_task(entry.mapped());
  }
  void release_host(NodeId host) {
    if (held_.erase(host) > 0) quota_->remove_task(host);
  }

 private:
  std::shared_ptr<task::NodeQuota> quota_;
  std::set<NodeId> held_;
  task::NodeQuota reduce_quota_;
  std::map<AttemptId, NodeId> maps_;
  std::map<AttemptId, NodeId> reduces_;
};

}  // namespace faultline::mapreduce
