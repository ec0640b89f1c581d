#pragma once

#include <optional>
#include <string>

#include "models/mpi/config.hpp"
#include "models/mpi/repeated_step.hpp"
#include "models/pipeline/execution.hpp"

namespace faultline::mpi {

/// The last complete checkpoint: one file per rank. It outlives the job's submission.
using RestartFiles = IdVector<pipeline::SlotId, File>;

/// The part of a checkpoint's duration that is independent of its size: the overhead, and the request that
/// commits it.
Seconds compute_fixed_cost(const Config& config, const Cluster& cluster);

/// Blocking coordinated checkpoints. All ranks pause, wait for the fixed overhead and write. The checkpoint
/// is complete when the last write ends.
class Checkpointer {
 public:
  struct Callbacks {
    Callback on_saved;
    std::function<void(std::string cause)> on_failure;
  };

  Checkpointer(const Config& config, pipeline::Execution& execution, RestartFiles& files,
               Callbacks callbacks);
  ~Checkpointer() { cancel(); }
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;

  void start_checkpoint();
  bool is_busy() const { return phase_ != Phase::idle; }
  void cancel();
  /// Called when the state of one of the job's nodes changes.
  void invalidate_timing();
  /// The reads that restore the last checkpoint, if it contains state.
  std::optional<OperationSpec> make_restore_demand() const;

 private:
  enum class Phase : std::uint8_t { idle, synchronizing, writing };

  IdVector<pipeline::SlotId, Bytes> compute_rank_sizes(const pipeline::ProgressSnapshot& snapshot) const;
  OperationSpec make_barrier_demand(Seconds min_duration) const;
  OperationSpec make_write_demand() const;
  void start_write();
  void commit_checkpoint(Operation* operation);

  const Config& config_;
  pipeline::Execution& execution_;
  World& world_ = execution_.get_dataflow().get_world();
  RestartFiles& files_;
  Callbacks callbacks_;
  Phase phase_ = Phase::idle;
  pipeline::ProgressSnapshot snapshot_;
  Bytes size_;
  RepeatedStep barrier_step_;
  RepeatedStep write_step_;
  Hosts::Subscription subscription_;
};

}  // namespace faultline::mpi
