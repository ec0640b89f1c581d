#pragma once

#include <map>
#include <span>

#include "analysis/trace/host_faults.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

/// The cluster's available cores and the jobs' demand over time. Capacity is lost if jobs lack cores because
/// machines are down: not while a spare replaces a down machine, or while the jobs fit on the others.
class CapacityTimeline {
 public:
  CapacityTimeline(const EventLog& log, const Scenario& scenario,
                   std::span<const HostFaultInterval> host_faults);

  /// The available core time in `span`, limited to `parallelism` cores at a time.
  Work get_available_core_time(Span span, int parallelism) const;
  Work get_lost_core_time(Span span) const { return Work{integrate_rate(span, &Rates::missing_cores)}; }
  /// The lost capacity of one machine that was down throughout `span`. Down machines share the loss equally.
  Work get_machine_share(Span span) const {
    return Work{integrate_rate(span, &Rates::missing_cores_per_machine)};
  }
  /// The time in which any core was missing.
  Seconds get_shortage_time(Span span) const { return Seconds{integrate_rate(span, &Rates::is_short)}; }
  /// The last instant, up to `time`, at which any core was missing.
  Seconds get_shortage_end(Seconds time) const;
  /// The core time that the jobs could have used with no machine down.
  Work get_demand(Span span) const { return Work{integrate_rate(span, &Rates::demand)}; }

 private:
  struct Rates {
    double demand = 0;
    double missing_cores = 0;
    double missing_cores_per_machine = 0;
    double is_short = 0;
  };
  struct Step {
    Rates rates;      ///< from this instant on
    Rates integrals;  ///< until this instant
    Seconds shortage_end;
  };
  double integrate_rate(Span span, double Rates::* rate) const;

  std::map<Seconds, Step> steps_;
  std::map<Seconds, double> available_cores_;  ///< from each instant on
};

}  // namespace faultline
