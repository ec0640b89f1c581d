#include "analysis/execution/sample_run.hpp"

#include <algorithm>

#include "sim/faults/rare_faults.hpp"

namespace faultline {
namespace {

bool is_constant_time(const std::optional<Distribution>& time) {
  return !time || time->kind == DistributionKind::constant;
}

}  // namespace

RunResult sample_run(const Scenario& scenario, RunId run,
                     const std::function<RunMetrics(FaultSelection)>& simulate) {
  RunResult result;
  result.run = run;
  if (scenario.sampling == Sampling::plain || std::ranges::none_of(scenario.faults, can_be_rare)) {
    result.actual = simulate(FaultSelection::on);
    result.baseline = result.actual.disturbed ? simulate(FaultSelection::off) : result.actual;
    return result;
  }

  result.baseline = simulate(FaultSelection::off);
  const RareFaults rare{scenario, run, result.baseline.end};
  if (rare.get_stratum_count() == 0) {
    result.actual = simulate(FaultSelection::on);
    return result;
  }
  if (!rare.are_all_rare())
    result.unforced = simulate({FaultSelection::Mode::common_only, result.baseline.end});
  const Seconds unforced_end = result.get_unforced_metrics().end;
  // 1e-15 is about the smallest weight that 1 - weight preserves; rarer faults are rounded up to it.
  result.unforced_weight = std::min(1 - rare.force_rare_fault(unforced_end).weight, 1 - 1e-15);
  if (result.unforced_weight == 0) result.unforced.reset();
  result.actual = simulate({FaultSelection::Mode::given_rare, result.baseline.end, unforced_end});
  return result;
}

bool is_deterministic_scenario(const Scenario& scenario, int runs) {
  const auto is_fixed_fault = [](const auto* kind) {
    return kind != nullptr && kind->probability == 0 && is_constant_time(kind->timing.interval) &&
           is_constant_time(kind->timing.duration);
  };
  const auto has_fixed_task_times = [](const Job& job) {
    return std::ranges::all_of(job.stages, [](const Stage& stage) {
      const auto* distribution = std::get_if<Distribution>(&stage.task_time);
      return distribution == nullptr || is_constant_time(*distribution);
    });
  };
  return (runs > 1 || std::ranges::all_of(scenario.workload.jobs, has_fixed_task_times)) &&
         std::ranges::all_of(scenario.faults, [&](const Fault& fault) {
           return is_fixed_fault(std::get_if<HostFault>(&fault)) ||
                  is_fixed_fault(std::get_if<TaskError>(&fault));
         });
}

}  // namespace faultline
