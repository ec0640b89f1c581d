#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/core/units.hpp"

namespace faultline::pipeline {

/// One of a job's slots. It runs at most one instance of each stage.
enum class SlotId : std::int32_t {};

/// What a master knows about a task.
struct Split {
  std::vector<NodeId> locations{};  ///< of its input replicas
  std::optional<SlotId> pinned{};
};

/// The tasks of each slot's instance; empty if the slot has no instance.
using SplitAssignment = IdVector<SlotId, std::vector<int>>;

/// Returns how long `task` occupies a slot on `node`.
using TaskTimeModel = std::function<Seconds(int task, NodeId node)>;

/// Computes in advance the result of this rule: a free slot takes the first pending task whose input its node
/// holds, or else the first pending task. `get_time` is called only for a task that is already assigned, to
/// find when its slot is free again.
SplitAssignment assign_splits(std::span<const Split> splits, const IdVector<SlotId, NodeId>& slots,
                              const TaskTimeModel& get_time);

/// The time that `slot_count` slots need for tasks of `durations`, if a free slot takes the next task.
Seconds compute_makespan(std::span<const Seconds> durations, int slot_count);

}  // namespace faultline::pipeline
