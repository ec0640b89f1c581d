#include "sim/faults/rare_faults.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <format>
#include <string>

#include "analysis/statistics/estimate.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

constexpr Seconds window = 100_s;

Scenario make_fault_scenario(const std::string& faults) {
  return parse_test_scenario(R"({"cluster": {"nodes_per_rack": 3}, "strategies": {"a": {"engine": "olap"}},
    "workload": {"stages": [{"tasks": 1, "task_time": "100s"}]}, "faults": [)" +
                             faults + "]}");
}

std::string make_recurring_crash(const std::string& target, const std::string& distribution,
                                 const std::string& duration) {
  return R"({"kind": "crash", "target": ")" + target + R"(", "every": )" + distribution +
         R"(, "duration": )" + duration + "}";
}

/// The faults in a run's window, summed over all processes.
struct FaultTotals {
  double occurrences = 0;
  double start_time_sum = 0;
  double down_at_start = 0;
  double remaining_time = 0;
  double duration_sum = 0;  ///< of the occurrences
  double overlaps = 0;      ///< occurrences in a process that was down at the start
};

void add_replay(FaultTotals& totals, const FaultTrace& trace, const TraceReplay& replay) {
  for (const auto& [server, logged_start, duration] : trace.outages) {
    if (!replay.has_node(server)) continue;
    Seconds start = logged_start - replay.offset;
    if (start < 0_s && start + duration > 0_s) {
      ++totals.down_at_start;
      totals.remaining_time += (start + duration).value();
    }
    if (start < 0_s) start += trace.span;
    if (start >= window) continue;
    ++totals.occurrences;
    totals.start_time_sum += start.value();
    totals.duration_sum += duration.value();
  }
}

FaultTotals sum_faults(std::vector<FaultSource> sources) {
  FaultTotals totals;
  for (FaultSource& source : sources) {
    for (const TraceReplay& replay : source.replays)
      add_replay(totals, std::get<FaultTrace>(*source.fault), replay);
    for (FaultProcess& process : source.processes) {
      const std::vector<FaultInterval> intervals = process.renewal.get_initial_intervals();
      totals.down_at_start += static_cast<double>(intervals.size());
      for (const FaultInterval& interval : intervals) totals.remaining_time += interval.get_end().value();
      for (auto interval = process.renewal.draw_next_interval(); interval && interval->start < window;
           interval = process.renewal.draw_next_interval()) {
        ++totals.occurrences;
        totals.duration_sum += interval->duration.value();
        totals.start_time_sum += interval->start.value();
        totals.overlaps += intervals.empty() ? 0 : 1;
      }
    }
  }
  return totals;
}

struct WeightedRun {
  FaultTotals forced;
  FaultTotals unforced;
  Fraction weight;
};

std::vector<WeightedRun> sample_weighted_runs(const Scenario& scenario, int count) {
  std::vector<WeightedRun> runs;
  for (int run = 0; run < count; ++run) {
    const RareFaults rare{scenario, RunId{run}, window};
    const ForcedFaults forced = rare.force_rare_fault(window);
    runs.push_back({sum_faults(forced.sources), sum_faults(rare.get_common_faults()), forced.weight});
  }
  return runs;
}

Estimate estimate_weighted_mean(const std::vector<WeightedRun>& runs, double FaultTotals::* member) {
  Observations observations;
  for (const WeightedRun& run : runs) {
    observations.add(run.forced.*member, run.weight);
    observations.add(run.unforced.*member, 1 - run.weight);
    observations.end_run();
  }
  return *estimate_mean(observations);
}

/// Within four standard errors.
bool is_consistent(const Estimate& estimate, double expected) {
  return std::abs(estimate.value - expected) <= 2 * estimate.get_margin() + 1e-9;
}

const std::vector<std::string> distributions_of_mean_3000{
    R"({"dist": "exponential", "mean": "3000s"})",
    R"({"dist": "weibull", "mean": "3000s", "shape": 0.5})",
    R"({"dist": "weibull", "mean": "3000s", "shape": 2})",
    R"({"dist": "lognormal", "mean": "3000s", "sigma": 2})",
    R"({"dist": "uniform", "min": "50s", "max": "5950s"})",
    R"("3000s")"};

// For any distribution, a stationary process has the uniform rate 1 / mean, and duration / mean active
// intervals (Little's law), each with half of a fixed duration remaining.
TEST_CASE("weighted runs give the long-run rates of every distribution") {
  for (const std::string& distribution : distributions_of_mean_3000) {
    for (const double duration : {0.0, 60.0, 2000.0}) {
      CAPTURE(distribution);
      CAPTURE(duration);
      const auto runs =
          sample_weighted_runs(make_fault_scenario(make_recurring_crash(
                                   "each-node", distribution, '"' + std::to_string(duration) + "s\"")),
                               1500);
      CHECK(runs.front().weight < 1);
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::occurrences), 0.1));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::start_time_sum), 5));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::down_at_start), duration / 1000));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::remaining_time),
                          duration / 1000 * duration / 2));
    }
  }
}

// By Little's law, the remaining time of the active outages is E[D^2] / (2 x the mean gap) per node.
TEST_CASE("long outages are weighted correctly for rare and for common entries") {
  struct Duration {
    std::string text;
    double mean_square;
  };
  const std::vector<Duration> durations{
      {R"({"dist": "lognormal", "mean": "200s", "sigma": 1.8})", 4e4 * std::exp(3.24)},
      {R"({"dist": "weibull", "mean": "200s", "shape": 0.5})", 4e4 * 6}};
  for (const auto& [duration, mean_square] : durations) {
    for (const double gap : {1e6, 500.0, 100.0}) {
      CAPTURE(duration);
      CAPTURE(gap);
      const std::string every = std::format(R"({{"dist": "weibull", "mean": "{:.0f}s", "shape": 0.7}})", gap);
      const auto runs = sample_weighted_runs(
          make_fault_scenario(make_recurring_crash("each-node", every, duration)), gap > 500 ? 600 : 300);
      const Estimate time_left = estimate_weighted_mean(runs, &FaultTotals::remaining_time);
      CHECK(is_consistent(time_left, 3 * mean_square / 2 / gap));
      CHECK(time_left.get_margin() < 0.35 * time_left.value);
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::down_at_start), 3 * 200 / gap));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::occurrences), 3 * 100 / gap));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::duration_sum), 3 * 100 * 200 / gap));
    }
  }
}

/// Five outages over 100,000 s, of which three are one burst.
Scenario make_trace_scenario(int fleet, Seconds longest_duration) {
  Scenario scenario = make_fault_scenario("");
  scenario.faults.emplace_back(FaultTrace{.outages = {{0, 30_s, longest_duration},
                                                      {1, 50'000_s, 10_s},
                                                      {0, 99'000_s, 10_s},
                                                      {1, 99'000_s, 10_s},
                                                      {1, 99'020_s, 10_s}},
                                          .span = 100'000_s,
                                          .fleet_size = fleet});
  return scenario;
}

// Each logged outage affects a node with probability nodes / fleet, and starts in the window with probability
// 100 / 100,000.
TEST_CASE("a forced failure log keeps its rates for any fleet size and outage length") {
  for (const int fleet : {2, 3, 50}) {
    for (const double longest : {10.0, 5000.0, 90'000.0}) {
      CAPTURE(fleet);
      CAPTURE(longest);
      const auto runs = sample_weighted_runs(make_trace_scenario(fleet, Seconds{longest}), 1500);
      const double rate = 3.0 / fleet / 100'000;
      const Estimate occurrences = estimate_weighted_mean(runs, &FaultTotals::occurrences);
      CHECK(is_consistent(occurrences, 5 * 100 * rate));
      CHECK(occurrences.get_margin() < 0.2 * occurrences.value);
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::start_time_sum), 5 * 100 * 50 * rate));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::duration_sum),
                          (longest + 40) * 100 * rate));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::down_at_start), (longest + 40) * rate));
      CHECK(is_consistent(estimate_weighted_mean(runs, &FaultTotals::remaining_time),
                          (longest * longest + 400) / 2 * rate));
    }
  }
}

TEST_CASE("any 20 consecutive runs force each of three entries with different rates") {
  const Scenario scenario = make_fault_scenario(
      make_recurring_crash("r0n0", R"({"dist": "exponential", "mean": "1000s"})", "\"0s\"") + ',' +
      make_recurring_crash("r0n1", R"({"dist": "exponential", "mean": "1e6s"})", "\"0s\"") + ',' +
      make_recurring_crash("r0n2", R"({"dist": "exponential", "mean": "1e9s"})", "\"0s\""));
  for (int first = 0; first < 400; first += 20) {
    int rarest_count = 0;
    for (int run = first; run < first + 20; ++run)
      rarest_count +=
          sum_faults({RareFaults{scenario, RunId{run}, window}.force_rare_fault(window).sources[2]})
                      .occurrences > 0
              ? 1
              : 0;
    CHECK(rarest_count >= 5);  // its share is (1 - 0.095) / 3
  }
}

TEST_CASE("a recent fault raises the probability of the next one, as in plain sampling") {
  const Scenario scenario = make_fault_scenario(make_recurring_crash(
      "each-node", distributions_of_mean_3000[1], R"({"dist": "exponential", "mean": "80s"})"));
  Observations plain;
  for (int run = 0; run < 30'000; ++run) {
    plain.add(sum_faults(draw_faults(scenario, RunId{run})).overlaps, 1);
    plain.end_run();
  }
  const Estimate expected = *estimate_mean(plain);
  const Estimate sampled =
      estimate_weighted_mean(sample_weighted_runs(scenario, 3000), &FaultTotals::overlaps);
  CHECK(expected.low > 0.1 * 0.08 / 3 * 3);  // 3 times the value under independence
  CHECK(std::abs(sampled.value - expected.value) <
        2 * std::hypot(sampled.get_margin(), expected.get_margin()));
}

TEST_CASE("with one rare fault entry, every run has an occurrence and the weight is its probability") {
  for (const WeightedRun& run : sample_weighted_runs(
           make_fault_scenario(make_recurring_crash("each-node", distributions_of_mean_3000[0], "\"0s\"")),
           50)) {
    CHECK(run.weight == doctest::Approx(1 - std::exp(-0.1)).epsilon(1e-12));
    CHECK(run.forced.occurrences >= 1);
    CHECK(run.unforced.occurrences == 0);
  }
}

TEST_CASE("common faults keep their draws, and a very rare fault is sampled alongside a rare one") {
  const Scenario scenario = make_fault_scenario(
      make_recurring_crash("any-node", R"({"dist": "exponential", "mean": "10s"})", "\"0s\"") + ',' +
      make_recurring_crash("r0n1", R"({"dist": "exponential", "mean": "1000s"})", "\"0s\"") + ',' +
      make_recurring_crash("r0", R"({"dist": "exponential", "mean": "1000000s"})", "\"0s\""));
  Observations rack_outages;
  for (int run = 0; run < 2000; ++run) {
    const std::vector<FaultSource> plain = draw_faults(scenario, RunId{run});
    const auto [sources, weight, probability] =
        RareFaults{scenario, RunId{run}, window}.force_rare_fault(window);
    REQUIRE(sum_faults({sources[0]}).start_time_sum == sum_faults({plain[0]}).start_time_sum);
    rack_outages.add(sum_faults({sources[2]}).occurrences, weight);
    rack_outages.add(0, 1 - weight);
    rack_outages.end_run();
  }
  const Estimate estimate = *estimate_mean(rack_outages);
  CHECK(is_consistent(estimate, 1e-4));
  CHECK(estimate.get_margin() < 0.5e-4);
}

TEST_CASE("a longer run gets the same fault at the same fraction of its window") {
  const Scenario scenario = make_fault_scenario(
      make_recurring_crash("each-node", R"({"dist": "exponential", "mean": "100d"})", "\"0s\""));
  for (int run = 0; run < 20; ++run) {
    auto shorter = select_faults(scenario, RunId{run}, {FaultSelection::Mode::given_rare, window, window});
    auto longer =
        select_faults(scenario, RunId{run}, {FaultSelection::Mode::given_rare, window * 3, window * 3});
    int faulted_nodes = 0;
    for (std::size_t node = 0; node < 3; ++node) {
      const Seconds time = shorter[0].processes[node].renewal.draw_next_interval()->start;
      if (time >= window) continue;
      ++faulted_nodes;
      CHECK(longer[0].processes[node].renewal.draw_next_interval()->start / time ==
            doctest::Approx(3).epsilon(1e-3));
    }
    CHECK(faulted_nodes == 1);
  }
}

TEST_CASE("the window of a preemption includes its notice period") {
  const Scenario scenario = make_fault_scenario(R"({"kind": "preempt", "target": "any-node", "notice": "50s",
                                            "every": {"dist": "exponential", "mean": "15000s"}})");
  CHECK(sample_weighted_runs(scenario, 1).front().weight == doctest::Approx(1 - std::exp(-0.01)));
}

}  // namespace
}  // namespace faultline
