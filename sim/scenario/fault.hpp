#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/core/units.hpp"
#include "sim/scenario/distribution.hpp"

namespace faultline {

enum class FaultKind : std::uint8_t { crash, preempt, kill, hang, partition, slow, flaky, disk, task_error };

/// The resource that a `slow` fault degrades.
enum class Resource : std::uint8_t { cpu, disk, network };

enum class FaultScope : std::uint8_t {
  listed,     ///< one fault process that affects all of HostFault::hosts at once
  any_node,   ///< one fault process that selects new target nodes at each occurrence
  each_node,  ///< one fault process per machine
  each_rack,  ///< one fault process per rack, which affects the whole rack
};

/// A seeded subset of the targets, by `count` or by `share` (rounded, at least one). Default: all targets.
struct TargetSubset {
  std::optional<int> count;
  std::optional<Fraction> share;
};

/// When a fault is active. With neither `start` nor `interval`, it is active before the run starts.
struct FaultTiming {
  std::optional<Seconds> start;
  std::optional<Distribution> interval;  ///< between occurrences; `start`, if set, is the first
  std::optional<Distribution> duration;  ///< unset: permanent
};

/// A fault of any kind except task-error.
struct HostFault {
  FaultKind kind = FaultKind::crash;
  FaultScope scope = FaultScope::listed;
  std::vector<NodeId> hosts;  ///< listed: racks are expanded; may include the master and the store
  TargetSubset subset;        ///< any_node: targets per occurrence, one if unset
  FaultTiming timing;
  Seconds spread;  ///< each target of an occurrence fails at a random time within this window

  Seconds notice;                    ///< preempt: the time from the warning to the preemption
  std::vector<NodeId> peers;         ///< partition: the unreachable hosts; empty: all but the other targets
  std::optional<Resource> resource;  ///< slow: unset means all three
  double factor = 1;                 ///< slow
  Fraction probability = 0;          ///< flaky
};

/// Task attempt failures that are independent of the node.
struct TaskError {
  std::optional<std::string> stage;  ///< unset: all stages
  Fraction probability = 0;          ///< of failure, per attempt
  int tasks = 0;                     ///< tasks of the stage that read a bad record and always fail
  std::vector<JobId> jobs;           ///< empty: all jobs, or `job_share` of them
  std::optional<Fraction> job_share;
  FaultTiming timing;
};

/// A failure log, replayed cyclically from a seeded offset.
struct FaultTrace {
  struct Outage {
    int server = 0;    ///< less than `fleet_size`
    Seconds start;     ///< from the start of the log, at most `span`
    Seconds duration;  ///< unlimited if the log has no end time
  };
  std::vector<Outage> outages;  ///< sorted by start
  Seconds span;                 ///< positive
  int fleet_size = 0;           ///< monitored servers, including those that never failed
  HostFault effect{};           ///< the kind and notice of each outage
};

using Fault = std::variant<HostFault, TaskError, FaultTrace>;

}  // namespace faultline
