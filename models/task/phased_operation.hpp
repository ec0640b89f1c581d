#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "models/storage/operation.hpp"
#include "models/task/input_pacer.hpp"

namespace faultline::task {

/// Runs the phases of one task attempt in sequence, each as an Operation. The attempt's progress is the
/// fraction of its compute that is done, so it stays constant in a phase that only reads.
class PhasedOperation {
 public:
  struct Demand {
    OperationSpec spec;
    Work work{};       ///< of the phase, for an owner that paces its fetch
    Work copy_work{};  ///< for the exchanges; TaskRun adds it to the load
    /// Set if the owner fetches input for the phase. The phase then follows the fraction that has arrived,
    /// and does not end before finish_input().
    std::function<Fraction()> get_input_progress{};
  };
  struct Spec {
    NodeId node;
    std::vector<Work> work;  ///< by phase
    /// Called when `phase` starts, at its own progress `from`.
    std::function<Demand(std::size_t phase, Fraction from)> make_demand;
    Fraction from = 0;  ///< earlier compute is skipped, but phases that only read are repeated
  };

  /// `callbacks.on_stalled` is also called with false when a phase after the first has started.
  PhasedOperation(FileSystem& file_system, Spec spec, Operation::Callbacks callbacks);

  Fraction get_progress() const;
  /// The progress within the running phase.
  Fraction get_phase_progress() const { return operation_->get_progress(); }
  /// Whether the running phase adds progress, and is neither stalled nor complete.
  bool is_computing() const { return get_width() > 0 && !stalled_ && !is_phase_complete_; }
  /// The maximum progress per second in the running phase.
  double get_uncontended_rate() const { return get_width() * operation_->get_uncontended_rate(); }

  /// Makes the attempt end at `position`, which is below 1 and not below its progress.
  void set_stop_position(Fraction position);
  void set_paused(bool paused);
  /// All of the input that the owner fetches for the running phase has arrived. Never calls back directly.
  void finish_input();
  /// The data that the first write of the last phase has stored until now, or until progress `up_to`.
  File take_output(Fraction up_to = 1);

 private:
  bool is_last_phase() const { return phase_ + 1 == spec_.work.size(); }
  Fraction get_width() const { return bounds_[phase_ + 1] - bounds_[phase_]; }
  bool stops_in_phase() const { return get_width() > 0 && stop_position_ < bounds_[phase_ + 1]; }
  /// Converts the attempt's progress to that of the running phase, which must have a positive width.
  Fraction to_phase_progress(Fraction position) const;
  void start_phase();
  void start_operation(Fraction from);
  void handle_operation_end();
  void end_phase();

  FileSystem& file_system_;
  World& world_;
  Spec spec_;
  Operation::Callbacks callbacks_;
  int incarnation_ = world_.get_hosts()[spec_.node].incarnation;
  std::vector<Fraction> bounds_;  ///< the progress at the start of each phase, and then 1
  std::size_t phase_ = 0;
  Fraction stop_position_ = 1;
  bool is_phase_complete_ = false;  ///< its operation has ended
  bool stalled_ = false;
  bool paused_ = false;
  std::optional<Demand> demand_;
  std::optional<Operation> operation_;
  std::optional<InputPacer> pacer_;
  Timer end_timer_{world_.get_clock()};
};

}  // namespace faultline::task
