#include "models/task/phased_operation.hpp"

#include <algorithm>
#include <utility>

#include "models/storage/file_system.hpp"

namespace faultline::task {

PhasedOperation::PhasedOperation(FileSystem& file_system, Spec spec, Operation::Callbacks callbacks)
    : file_system_(file_system),
      world_(file_system.get_world()),
      spec_(std::move(spec)),
      callbacks_(std::move(callbacks)) {
  const Work total = std::ranges::fold_left(spec_.work, Work{}, std::plus{});
  Work earlier;
  bounds_.reserve(spec_.work.size() + 1);
  for (const Work work : spec_.work) {
    bounds_.push_back(total.is_positive() ? earlier / total : 0);
    earlier += work;
  }
  bounds_.push_back(1);
  start_phase();
}

Fraction PhasedOperation::get_progress() const {
  return std::max(spec_.from, bounds_[phase_] + get_width() * get_phase_progress());
}

Fraction PhasedOperation::to_phase_progress(Fraction position) const {
  return std::clamp((position - bounds_[phase_]) / get_width(), 0.0, 1.0);
}

void PhasedOperation::start_phase() {
  while (!is_last_phase() && get_width() > 0 && bounds_[phase_ + 1] <= spec_.from) ++phase_;
  const Fraction from = get_width() > 0 ? to_phase_progress(spec_.from) : 0;
  demand_ = spec_.make_demand(phase_, from);
  start_operation(from);
}

void PhasedOperation::start_operation(Fraction from) {
  const auto on_stalled = [this, notify = callbacks_.on_stalled](bool stalled) {
    stalled_ = stalled;
    if (pacer_) pacer_->set_stalled(stalled);
    notify(stalled);
  };
  const Fraction to = stops_in_phase() ? std::max(from, to_phase_progress(stop_position_)) : 1;
  is_phase_complete_ = stalled_ = false;
  pacer_.reset();
  operation_.emplace(
      file_system_, demand_->spec, ProgressRange{from, to},
      Operation::Callbacks{[this] { handle_operation_end(); }, callbacks_.on_failed, on_stalled});
  if (paused_) operation_->set_paused(true);
  if (demand_->get_input_progress)
    pacer_.emplace(world_.get_clock(), *operation_, demand_->get_input_progress);
}

void PhasedOperation::set_stop_position(Fraction position) {
  stop_position_ = position;
  if (stops_in_phase()) start_operation(get_phase_progress());
}

void PhasedOperation::set_paused(bool paused) {
  paused_ = paused;
  operation_->set_paused(paused);
}

void PhasedOperation::finish_input() {
  demand_->get_input_progress = nullptr;
  pacer_.reset();
  operation_->set_throttle(0_s);
  if (is_phase_complete_ && !stops_in_phase()) end_timer_.schedule_after(0_s, [this] { end_phase(); });
}

void PhasedOperation::handle_operation_end() {
  is_phase_complete_ = true;
  pacer_.reset();
  if (stops_in_phase() || !demand_->get_input_progress) end_phase();
}

void PhasedOperation::end_phase() {
  if (is_last_phase() || stops_in_phase()) {
    Callback{callbacks_.on_done}();
    return;
  }
  // A new flow would not detect that the worker has restarted since the attempt began.
  if (world_.get_hosts()[spec_.node].incarnation != incarnation_) return;
  ++phase_;
  start_phase();
  std::function{callbacks_.on_stalled}(false);
}

File PhasedOperation::take_output(Fraction up_to) {
  if (!is_last_phase() || up_to < bounds_[phase_]) return {};
  return operation_->take_output(0, get_width() > 0 ? to_phase_progress(up_to) : 1);
}

}  // namespace faultline::task
