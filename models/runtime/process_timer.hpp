#pragma once

#include <optional>

#include "sim/resources/flow.hpp"
#include "sim/world/world.hpp"

namespace faultline {

/// A timer inside a worker process: it pauses while the process is frozen, and never fires if the process
/// dies.
class ProcessTimer {
 public:
  ProcessTimer(World& world, NodeId node) : world_(world), node_(node) {}

  void schedule_after(Seconds delay, Callback callback) {
    Load load(world_.cluster());
    load.add_endpoint({node_});
    load.set_min_duration(delay);
    flow_.emplace(world_, std::move(load), ProgressRange{}, Flow::Callbacks{std::move(callback)});
  }
  void cancel() { flow_.reset(); }

 private:
  World& world_;
  NodeId node_;
  std::optional<Flow> flow_;
};

}  // namespace faultline
