#include "models/mpi/repeated_step.hpp"

#include <algorithm>

#include "sim/resources/flow_manager.hpp"

namespace faultline::mpi {

void RepeatedStep::start(double size) {
  size_ = size;
  start_time_ = world_.now();
  uncontended_ = may_replay_ && world_.get_flow_manager().is_idle();
  if (timing_ && uncontended_) {
    timer_.schedule_after(timing_->per_unit * size + timing_->latency,
                          [this] { callbacks_.on_done(nullptr); });
  } else {
    timing_.reset();
    start_operation(0);
  }
}

void RepeatedStep::start_operation(Fraction from) {
  replayed_ = from;
  operation_.emplace(file_system_, callbacks_.make_demand(), ProgressRange{from, 1},
                     Operation::Callbacks{[this] { handle_operation_end(); }, callbacks_.on_failure,
                                          [this](bool) { uncontended_ = false; }});
}

void RepeatedStep::handle_operation_end() {
  if (uncontended_ && world_.get_flow_manager().is_idle()) {
    const Seconds transfer_time{1 / operation_->get_uncontended_rate()};
    timing_ = {transfer_time / size_, std::max(world_.now() - start_time_ - transfer_time, 0_s)};
  }
  replayed_ = 1;
  callbacks_.on_done(&*operation_);
  operation_.reset();
}

Fraction RepeatedStep::get_progress() const {
  if (operation_) return operation_->get_progress();
  if (!timing_) return replayed_;
  return timing_->per_unit.is_positive()
             ? std::min((world_.now() - start_time_) / (timing_->per_unit * size_), 1.0)
             : 0;
}

void RepeatedStep::invalidate_timing() {
  uncontended_ = false;
  if (timing_ && timer_.is_set()) {
    replayed_ = get_progress();
    timer_.schedule_after(0_s, [this] { start_operation(replayed_); });
  }
  timing_.reset();
}

void RepeatedStep::cancel() {
  timer_.cancel();
  operation_.reset();
}

}  // namespace faultline::mpi
