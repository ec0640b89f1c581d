#pragma once

#include <functional>

#include "models/storage/operation.hpp"

namespace faultline::task {

/// Throttles an operation whose input arrives through separate flows, so that its progress never exceeds the
/// fraction that has arrived by more than `max_lead`.
class InputPacer {
 public:
  /// The resolution of the model. A smaller value costs proportionally more events per task.
  static constexpr Fraction max_lead = 1.0 / 32;

  /// `operation` must outlive the pacer, and keeps its last throttle afterwards.
  InputPacer(Clock& clock, Operation& operation, std::function<Fraction()> get_input_progress);

  /// Call when a fault starts or stops stalling the operation.
  void set_stalled(bool stalled);

 private:
  void update_throttle();

  Clock& clock_;
  Operation& operation_;
  std::function<Fraction()> get_input_progress_;
  Fraction input_progress_ = get_input_progress_();  ///< at `sample_time_`
  Seconds sample_time_ = clock_.now();
  Seconds last_advance_time_ = sample_time_;
  Seconds arrival_start_time_ = sample_time_;  ///< every later sample has shown an advance
  Seconds throttle_;
  Timer timer_{clock_};
};

}  // namespace faultline::task
