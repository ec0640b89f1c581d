#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "sim/world/world.hpp"

namespace faultline::streaming {

/// Records a stream's duplicate, lost and overcounted record counts since workload.warmup.
class MiscountReporter {
 public:
  /// `get_totals` returns the counts since time 0. It is called at the end of the warm-up.
  MiscountReporter(World& world, std::function<event::RecordErrorsCounted()> get_totals) : world_(world) {
    if (const Seconds warmup = world.get_workload().warmup; warmup.is_positive()) {
      timer_.schedule_at(warmup, [this, get_totals = std::move(get_totals)] { at_warmup_ = get_totals(); });
    } else {
      at_warmup_ = event::RecordErrorsCounted{};
    }
  }

  /// Call at the end of the run, with `totals` since time 0.
  void report_totals(const event::RecordErrorsCounted& totals) {
    const event::RecordErrorsCounted excluded = at_warmup_.value_or(totals);
    world_.record_event(
        event::RecordErrorsCounted{std::max(0.0, totals.duplicate_records - excluded.duplicate_records),
                                   std::max(0.0, totals.lost_records - excluded.lost_records),
                                   totals.overcounted_records - excluded.overcounted_records});
  }

 private:
  World& world_;
  std::optional<event::RecordErrorsCounted> at_warmup_;
  Timer timer_{world_.get_clock()};
};

}  // namespace faultline::streaming
