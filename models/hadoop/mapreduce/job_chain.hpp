#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/scenario/workload.hpp"

namespace faultline::mapreduce {

enum class StepId : std::int32_t {};
/// One Hadoop job of a chain.
enum class RoundId : std::int32_t {};

/// The destination of a step's output.
enum class Destination : std::uint8_t {
  shuffle,       ///< the local disk, for this round's reducers
  intermediate,  ///< the file system, for later rounds
  result,        ///< the file system
  client,
};

/// A set of equivalent tasks: stages connected by forward edges, which each task runs in sequence.
struct Step {
  struct StoredInput {
    StepId from;
    bool is_broadcast;  ///< every task reads all of it; otherwise task i reads the output of task i
  };

  /// Empty for identity maps, which only feed an earlier round's output into a shuffle.
  std::vector<StageId> stages;
  /// The stage that determines the step's task count and output.
  StageId output_stage{};
  std::vector<StoredInput> stored_inputs{};
  Destination destination = Destination::intermediate;
  RoundId round{};
};

struct Round {
  std::vector<StepId> maps;
  std::optional<StepId> reduce{};
  std::vector<RoundId> dependencies{};
};

/// A DAG split into Hadoop jobs, as by Hive or Pig: one for each all-to-all exchange into a stage, and a
/// map-only one for each step that feeds no reducer directly.
struct JobChain {
  IdVector<StepId, Step> steps;
  IdVector<RoundId, Round> rounds;
};

JobChain plan_chain(const Job& job);

}  // namespace faultline::mapreduce
