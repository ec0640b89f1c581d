#include "tests/chaos/harness/relations.hpp"

#include <algorithm>
#include <array>
#include <format>

#include "sim/parser/reader.hpp"
#include "tests/chaos/harness/random_source.hpp"

namespace faultline::chaos {
namespace {

/// Runs the strategies in reverse order in one worker, and compares the first one's result with `reference`.
InvariantViolation compare_rerun(const ReferenceRun& reference, std::span<const Override> changes) {
  const Scenario scenario =
      parse_scenario(reference.text, "drawn.json", get_engine_catalog(), changes).scenario;
  std::vector<RunRequest> requests;
  for (std::size_t strategy = scenario.strategies.size(); strategy-- > 0;)
    requests.push_back({&scenario, strategy});
  std::vector<RunReport> reports;
  make_forked_workers(reference.options)
      .execute_runs(requests, [&](std::size_t /*position*/, RunReport report) {
        reports.push_back(std::move(report));
      });

  const std::string description =
      changes.empty() ? "a second time" : std::format("with --set '{}={}'", changes[0].key, changes[0].value);
  for (const RunReport& report : reports) {
    if (const auto* error = std::get_if<RunError>(&report))
      return std::format("{}, {}", error->cause, description);
  }
  const RunResult& before = reference.result;
  const RunResult& after = std::get<RunResult>(reports.back());
  if (after.actual == before.actual && after.baseline == before.baseline &&
      after.get_unforced_metrics() == before.get_unforced_metrics() &&
      after.unforced_weight == before.unforced_weight) {
    return std::nullopt;
  }
  return std::format("the result differs {}: it ended at {} s, and before at {} s", description,
                     after.actual.end.value(), before.actual.end.value());
}

}  // namespace

InvariantViolation check_same_seed(const ReferenceRun& reference) { return compare_rerun(reference, {}); }

InvariantViolation check_added_strategy(const ReferenceRun& reference) {
  RandomSource random{Random{reference.scenario->seed}};
  const std::string_view engine =
      reference.scenario->workload.stream ? "flink" : random.draw_from({"flink", "olap", "spark"});
  return compare_rerun(
      reference, std::array{Override{"strategies.added", std::format(R"({{"engine": "{}"}})", engine)}});
}

InvariantViolation check_late_fault(const ReferenceRun& reference) {
  const RunResult& result = reference.result;
  const Seconds end = std::max({result.actual.end, result.baseline.end, result.get_unforced_metrics().end});
  RandomSource random{Random{reference.scenario->seed}};
  const std::string_view fault = random.draw_from(
      {R"("kind": "crash", "target": "each-node")", R"("kind": "kill", "target": "master")",
       R"("kind": "disk", "target": "r0")", R"("kind": "hang", "target": "any-node")",
       R"("kind": "partition", "target": "storage")", R"("kind": "task-error", "probability": 1)",
       R"("kind": "flaky", "target": "each-node", "probability": 1)",
       R"("kind": "preempt", "target": "r0n0", "notice": "0s")",
       R"("kind": "slow", "target": "r0", "factor": 0.1)"});
  const Seconds at = end + random.draw_from({0.001_s, 1_s, 1000_s});
  return compare_rerun(reference,
                       std::array{Override{std::format("faults.{}", reference.scenario->faults.size()),
                                           std::format(R"({{{}, "at": "{}s"}})", fault, at.value())}});
}

}  // namespace faultline::chaos
