#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <vector>

#include "models/storm/config.hpp"

namespace faultline::storm {

/// Nimbus's BlacklistScheduler: a supervisor that is bad in too many recent rounds gets no new workers.
class Blacklist {
 public:
  explicit Blacklist(const Config& config)
      : round_interval_(config.nimbus_monitor),
        window_rounds_(static_cast<int>(config.tolerance_time / round_interval_ + 1e-9)),
        tolerance_count_(config.tolerance_count),
        resume_time_(round_interval_ *
                     std::max(1.0, std::floor(config.resume_time / round_interval_ + 1e-9))) {}

  bool contains(NodeId node) const { return listed_.contains(node); }
  /// Whether `node` was bad in every round of the window, so Nimbus no longer expects it.
  bool is_always_bad(NodeId node) const {
    return bad_rounds_.contains(node) && std::ssize(bad_rounds_.at(node)) >= window_rounds_;
  }
  /// The earliest release time of a blacklisted node; unlimited if there is none.
  Seconds get_next_release() const {
    Seconds next = Seconds::make_unlimited();
    for (const auto& [node, until] : listed_) next = std::min(next, until);
    return next;
  }

  void record_bad_round(NodeId node, Seconds now) { bad_rounds_[node].push_back(now); }
  /// Ends a scheduling round and returns the newly blacklisted nodes.
  std::vector<NodeId> finish_round(Seconds now) {
    std::erase_if(listed_, [&](const auto& entry) { return entry.second <= now; });
    std::vector<NodeId> added;
    for (auto& [node, times] : bad_rounds_) {
      while (!times.empty() && now - times.front() > round_interval_ * (window_rounds_ - 0.5))
        times.pop_front();
      if (std::ssize(times) >= tolerance_count_ &&
          listed_.try_emplace(node, now + resume_time_ - round_interval_ / 2).second)
        added.push_back(node);
    }
    return added;
  }
  void release_node(NodeId node) { listed_.erase(node); }
  void clear() {
    bad_rounds_.clear();
    listed_.clear();
  }

 private:
  Seconds round_interval_;
  int window_rounds_;
  int tolerance_count_;
  Seconds resume_time_;
  std::map<NodeId, std::deque<Seconds>> bad_rounds_;
  std::map<NodeId, Seconds> listed_;  ///< release times, each between two rounds
};

}  // namespace faultline::storm
