#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "sim/core/ids.hpp"

namespace faultline {
enum class WorkerId : std::int32_t;
}

namespace faultline::mapreduce {

/// Identifies one Hadoop job. A workload job runs as a chain of Hadoop jobs.
enum class HadoopJobId : std::int32_t {};
/// Unique within a job.
enum class AttemptId : std::int32_t {};

enum class TaskType : std::uint8_t { map, reduce, setup, cleanup };
enum class Slot : std::uint8_t { map, reduce };
inline constexpr std::array slot_types{Slot::map, Slot::reduce};

constexpr TaskType to_task_type(Slot slot) { return slot == Slot::map ? TaskType::map : TaskType::reduce; }
constexpr Slot to_slot(TaskType type) { return type == TaskType::map ? Slot::map : Slot::reduce; }
constexpr bool is_auxiliary(TaskType type) { return type == TaskType::setup || type == TaskType::cleanup; }

/// One value for maps and one for reduces.
template <class T>
struct PerSlot {
  T map{};
  T reduce{};

  T& operator[](Slot slot) { return slot == Slot::map ? map : reduce; }
  const T& operator[](Slot slot) const { return slot == Slot::map ? map : reduce; }
};

struct TaskId {
  TaskType type;
  int index;
};

struct AttemptRef {
  HadoopJobId job;
  AttemptId attempt;
  auto operator<=>(const AttemptRef&) const = default;
};

}  // namespace faultline::mapreduce
