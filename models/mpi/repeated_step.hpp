#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "models/storage/file_system.hpp"
#include "models/storage/operation.hpp"

namespace faultline::mpi {

/// A recurring operation that varies only in size. After it has run once without contention, its timing is
/// replayed until the conditions change.
class RepeatedStep {
 public:
  struct Callbacks {
    std::function<OperationSpec()> make_demand;
    /// Receives the operation, or null if it was replayed.
    std::function<void(Operation*)> on_done;
    std::function<void(std::string cause)> on_failure;
  };

  RepeatedStep(FileSystem& file_system, bool may_replay, Callbacks callbacks)
      : file_system_(file_system), may_replay_(may_replay), callbacks_(std::move(callbacks)) {}

  /// The duration, excluding latency, must be proportional to `size`, which must be positive.
  void start(double size);
  /// Called when conditions change. The remainder of a replay is simulated.
  void invalidate_timing();
  void cancel();
  Fraction get_progress() const;

 private:
  struct Timing {
    Seconds per_unit;
    Seconds latency;
  };

  void start_operation(Fraction from);
  void handle_operation_end();

  FileSystem& file_system_;
  World& world_ = file_system_.get_world();
  bool may_replay_;
  Callbacks callbacks_;
  std::optional<Timing> timing_;
  bool uncontended_ = false;
  double size_ = 0;
  Seconds start_time_;
  Fraction replayed_ = 0;  ///< the progress while there is neither an operation nor a timing
  std::optional<Operation> operation_;
  Timer timer_{world_.get_clock()};
};

}  // namespace faultline::mpi
