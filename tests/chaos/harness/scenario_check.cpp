#include "tests/chaos/harness/scenario_check.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <format>
#include <functional>
#include <set>

#include "analysis/execution/child_process.hpp"
#include "analysis/execution/sample_run.hpp"
#include "analysis/execution/serialization.hpp"
#include "sim/parser/reader.hpp"
#include "tests/chaos/harness/relations.hpp"
#include "tests/support/records.hpp"

namespace faultline::chaos {
namespace {

/// A simulation that needs more CPU time than this counts as hung. Most need 1/10,000 of it.
constexpr rlim_t max_cpu_seconds = 30;

/// Sends each result to the parent process immediately, so that an abort loses none.
class CheckReporter {
 public:
  explicit CheckReporter(const Channel& parent) : parent_(parent) {}

  void report_violation(std::string_view name, const InvariantViolation& violation) const {
    if (violation) parent_.send_message(std::format("!{}: {}", name, *violation));
  }
  void report_coverage(std::string_view tag) const { parent_.send_message(std::format("+{}", tag)); }

  static CheckResult collect_results(const std::function<void(const CheckReporter&)>& run_check) {
    get_engine_catalog();  // builds the tables once for all children
    ChildProcess child{[&](const Channel& parent) {
      const rlimit limit{max_cpu_seconds, max_cpu_seconds + 1};
      setrlimit(RLIMIT_CPU, &limit);
      run_check(CheckReporter{parent});
      parent.send_message("");
    }};
    CheckResult result;
    try {
      for (std::string line = child.receive_message(); !line.empty(); line = child.receive_message()) {
        if (line.front() == '!') result.violations.push_back(line.substr(1));
        if (line.front() == '+') result.coverage.insert(line.substr(1));
      }
    } catch (const std::runtime_error& error) {
      result.violations.push_back(std::format("breakdown: {}", error.what()));
    }
    return result;
  }

 private:
  const Channel& parent_;
};

std::set<std::string> list_coverage_tags(const RunObservation& observation) {
  const EventLog& event_log = observation.event_log;
  const std::string& engine = observation.get_strategy().engine;
  const auto faults = std::ranges::find(get_scenario_sections(), "faults.N", &Section::path);
  const Parameter& kinds = *find_parameter(faults->parameters, "kind");
  const Cluster& cluster = observation.scenario->cluster;

  std::set<std::string> coverage{engine + ": tried"};
  for (const auto& injected : get_events<event::FaultInjected>(event_log)) {
    coverage.insert(engine + ": struck");
    coverage.insert(std::format("fault struck: {}", kinds.choices.at(to_index(injected.kind))));
    if (!cluster.is_machine(injected.host))
      coverage.insert("fault struck: " + cluster.get_host_name(injected.host));
  }
  for (const auto& accounted : get_events<event::WorkAccounted>(event_log)) {
    if (accounted.outcome == WorkOutcome::lost) coverage.insert(engine + ": lost work");
  }
  for (const auto& ended : get_events<event::JobEnded>(event_log)) {
    const std::string_view outcome_name = ended.outcome == JobOutcome::failed ? "failed" : "stuck";
    coverage.insert(ended.cause.empty() ? engine + ": succeeded"
                                        : std::format("{}: {}: {}", engine, outcome_name, ended.cause));
  }
  const Workload& workload = observation.scenario->workload;
  coverage.insert(workload.stream            ? "workload: stream"
                  : workload.jobs.size() > 1 ? "workload: jobs"
                                             : "workload: job");
  return coverage;
}

RunObservation check_run(const Scenario& scenario, FaultSelection faults, const CheckReporter& reporter) {
  ResourceSolver solver{scenario.cluster};
  RunObservation observation = collect_observation(solver, scenario, faults);
  for (const auto& [name, check] : invariants) reporter.report_violation(name, check(observation));
  if (faults != FaultSelection::off) {
    for (const std::string& tag : list_coverage_tags(observation)) reporter.report_coverage(tag);
  }
  return observation;
}

void run_checks(std::string_view text, CheckDepth depth, const CheckReporter& reporter) {
  const Scenario scenario = parse_scenario(text, "drawn.json", get_engine_catalog()).scenario;
  if (depth == CheckDepth::one_run) {
    check_run(scenario, FaultSelection::on, reporter);
    return;
  }
  const ReferenceRun reference{text, &scenario, sample_run(scenario, RunId{0}, [&](FaultSelection faults) {
                                 return decode_message<RunMetrics>(call_in_child([&] {
                                   return encode_message(compute_run_metrics(
                                       check_run(scenario, faults, reporter).event_log, scenario));
                                 }));
                               })};
  for (const auto& [name, check] : relations) reporter.report_violation(name, check(reference));
  reporter.report_coverage("relations: checked");
}

}  // namespace

CheckResult check_scenario(std::string_view text, CheckDepth depth) {
  return CheckReporter::collect_results(
      [&](const CheckReporter& reporter) { run_checks(text, depth, reporter); });
}

CheckResult check_seed(Seed seed) {
  return CheckReporter::collect_results([&](const CheckReporter& reporter) {
    run_checks(draw_scenario(seed), has_relations(seed) ? CheckDepth::thorough : CheckDepth::one_run,
               reporter);
  });
}

}  // namespace faultline::chaos
