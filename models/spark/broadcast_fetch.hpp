#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "sim/resources/flow.hpp"
#include "sim/world/world.hpp"

namespace faultline::spark {

/// One executor's fetch of all broadcast inputs of a stage. It runs once, and all of the stage's tasks on the
/// executor wait for it. Broadcasts are peer-to-peer, so only the receiver limits the rate.
class BroadcastFetch {
 public:
  BroadcastFetch(World& world, NodeId node, Bytes bytes)
      : flow_(world, make_load(world.cluster(), node, bytes), {}, {[this] { handle_arrival(); }}) {}

  bool has_arrived() const { return arrived_; }
  /// `waiter` is called on arrival, unless it has expired.
  void add_waiter(std::weak_ptr<Callback> waiter) { waiters_.push_back(std::move(waiter)); }

 private:
  static Load make_load(const Cluster& cluster, NodeId node, Bytes bytes) {
    Load load(cluster);
    load.add_receive({node}, bytes, {});
    return load;
  }
  void handle_arrival() {
    arrived_ = true;
    for (const std::weak_ptr<Callback>& waiter : std::exchange(waiters_, {})) {
      if (const std::shared_ptr<Callback> callback = waiter.lock()) (*callback)();
    }
  }

  bool arrived_ = false;
  std::vector<std::weak_ptr<Callback>> waiters_;
  Flow flow_;
};

}  // namespace faultline::spark
