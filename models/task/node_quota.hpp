#pragma once

#include <map>
#include <optional>
#include <utility>

#include "sim/core/ids.hpp"

namespace faultline::task {

/// Limits the number of nodes that a job uses concurrently.
class NodeQuota {
 public:
  explicit NodeQuota(std::optional<int> limit) : limit_(limit) {}

  bool is_limited() const { return limit_.has_value(); }
  bool is_allowed(NodeId node) const {
    return !limit_ || task_counts_.contains(node) || std::cmp_less(task_counts_.size(), *limit_);
  }
  void add_task(NodeId node) {
    if (limit_) ++task_counts_[node];
  }
  void remove_task(NodeId node) {
    if (limit_ && --task_counts_[node] == 0) task_counts_.erase(node);
  }

 private:
  std::optional<int> limit_;
  std::map<NodeId, int> task_counts_;
};

}  // namespace faultline::task
