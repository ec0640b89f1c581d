// Closed forms for Poisson failures, against the simulator. M is the mean time between failures, W the work,
// D the downtime, R the cost of a restart, C that of a checkpoint. The values were computed to 30 digits.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/mpi/mpi.hpp"
#include "models/olap/absorbing_chain.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"

namespace faultline::pipeline {
namespace {

std::string format_duration_setting(double time) { return std::to_string(time) + "s"; }

/// Tasks of W seconds, each on a node that fails every M seconds and restarts immediately.
ScenarioFixture make_poisson_fixture(const std::string& engine, double work, double mtbf, double downtime,
                                     int tasks = 1) {
  return {
      .engine = engine,
      .stages = R"({"name": "s", "task_time": ")" + format_duration_setting(work) + R"(", "tasks": )" +
                std::to_string(tasks) + "}",
      .faults =
          R"({"kind": "crash", "target": "each-node", "duration": "0s", "every": {"dist": "exponential", "mean": ")" +
          format_duration_setting(mtbf) + "\"}}",
      .settings = {"cluster.nodes_per_rack=" + std::to_string(tasks), engine + ".detection.timeout=0s",
                   engine + ".restart.delay=" + format_duration_setting(downtime), "horizon=unlimited"}};
}

/// Runs the same job `jobs` times in one simulation, `gap` apart so that they never overlap.
struct JobSeries {
  JobSeries(const ScenarioFixture& fixture, int jobs, double gap) : times(jobs), lost(jobs) {
    Scenario scenario = fixture.make_scenario();
    scenario.workload.jobs.resize(jobs, scenario.workload.jobs.front());
    for (int job = 0; job < jobs; ++job) scenario.workload.jobs[JobId{job}].submit = Seconds{gap * job};
    log = simulate_scenario(scenario);
    for (const auto& ended : get_events<event::JobEnded>(log)) {
      times[to_index(ended.job)] = ended.time.value() - gap * static_cast<double>(ended.job);
      successes.push_back(ended.outcome == JobOutcome::succeeded ? 1 : 0);
    }
    for (const auto& sample : get_events<event::WorkAccounted>(log)) {
      if (sample.outcome == WorkOutcome::lost) lost[to_index(sample.job)] += sample.usage.work.value();
    }
  }
  double get_mean_restarts() const {
    return sum_counter(log, Counter::restarts) / static_cast<double>(times.size());
  }

  std::vector<double> times;
  std::vector<double> lost;
  std::vector<double> successes;
  EventLog log;
};

/// Checks the mean to four standard errors, which must be within `precision` of `expected`.
void check_mean(const std::vector<double>& sample, double expected, double precision) {
  const auto size = static_cast<double>(sample.size());
  const double mean = std::accumulate(sample.begin(), sample.end(), 0.0) / size;
  double squares = 0;
  for (const double value : sample) squares += (value - mean) * (value - mean);
  const double margin = 4 * std::sqrt(squares / (size - 1) / size);
  INFO("the mean is ", mean, " for ", expected);
  CHECK(std::abs(mean - expected) < margin);
  CHECK(margin < expected * precision);
}

doctest::Approx make_relative_approx(double value, double tolerance) {
  return doctest::Approx(value).epsilon(tolerance).scale(0);
}

TEST_CASE("V1 to V4: a full restart takes (M + D) e^(R/M) (e^(W/M) - 1)") {
  check_mean(JobSeries(make_poisson_fixture("olap", 3600, 3600, 0), 4000, 5e4).times, 6185.81458, 0.04);
  check_mean(JobSeries(make_poisson_fixture("olap", 3600, 7200, 60), 4000, 4e4).times, 4709.71643, 0.03);
  const JobSeries restored(
      make_poisson_fixture("mpi", 3600, 7200, 60).add_settings({"mpi.restore.overhead=120s"}), 4000, 4e4);
  check_mean(restored.times, 4788.86948, 0.03);
  CHECK(restored.get_mean_restarts() == make_relative_approx(0.659623895, 0.1));
  check_mean(JobSeries(make_poisson_fixture("mpi", 36000, 365 * 86400, 600, 1000), 200, 5e5).times,
             68501.9485, 0.2);
}

TEST_CASE("V5: the work lost to failures") {
  const JobSeries series(make_poisson_fixture("olap", 3600, 7200, 0), 4000, 4e4);
  check_mean(series.lost, 1070.79315, 0.13);
  std::vector<double> sample;
  for (const auto& loss : get_events<event::WorkAccounted>(series.log)) {
    if (loss.outcome == WorkOutcome::lost) sample.push_back(loss.usage.work.value());
  }
  check_mean(sample, 1650.6213, 0.06);
}

TEST_CASE("V6: the probability of success within five attempts") {
  const auto sample_successes = [](double work) {
    return JobSeries(make_poisson_fixture("olap", work, 1000, 0).add_settings({"olap.max.attempts=5"}), 4000,
                     5 * work + 1)
        .successes;
  };
  check_mean(sample_successes(500), 0.990569071, 0.01);
  check_mean(sample_successes(2000), 0.516675636, 0.07);
}

TEST_CASE("V7 to V10: the exact optimum, compared with Young's and Daly's approximations") {
  struct IntervalCase {
    double mtbf;
    double cost;
    double young;
    double daly;
    double expected;
  };
  for (const auto& [mtbf, cost, young, daly, expected] :
       {IntervalCase{86400, 300, 7200, 7001.38889, 7001.4044},
        IntervalCase{3600, 60, 657.267069, 617.87565, 617.890625},
        IntervalCase{900, 300, 734.846923, 548.455199, 549.990169}}) {
    const double optimum = mpi::compute_optimal_interval(Seconds{mtbf}, Seconds{cost}).value();
    CHECK(optimum == make_relative_approx(expected, 1e-8));
    CHECK(optimum == make_relative_approx(daly, 0.003));
    CHECK(optimum > young - cost);
    CHECK(optimum < young);
  }
  const auto compute_slowdown = [](double mtbf, double cost, double interval) {
    return mtbf * std::expm1((interval + cost) / mtbf) / interval;
  };
  CHECK(compute_slowdown(3600, 60, mpi::compute_optimal_interval(3600_s, 60_s).value()) ==
        make_relative_approx(1.20719918, 1e-8));
  CHECK(compute_slowdown(900, 300, mpi::compute_optimal_interval(900_s, 300_s).value()) ==
        make_relative_approx(2.57135635, 1e-8));
  CHECK(mpi::compute_optimal_interval(1e12_s, 2_s).value() == make_relative_approx(2e6, 1e-6));
}

/// A small `remainder` of work after the last segment forces a checkpoint there too.
JobSeries simulate_checkpointed(int segments, double interval, double cost, double restart, double mtbf,
                                double downtime, double remainder = 0.01) {
  return {make_poisson_fixture("mpi", segments * interval + remainder, mtbf, downtime)
              .add_settings({"mpi.checkpoint.interval=" + format_duration_setting(interval),
                             "mpi.checkpoint.overhead=" + format_duration_setting(cost),
                             "mpi.restore.overhead=" + format_duration_setting(restart)}),
          300, segments * interval * 5};
}

TEST_CASE("V10 to V12: Daly's model of coordinated checkpoints") {
  check_mean(simulate_checkpointed(60, 734.846923, 300, 0, 900, 0).times, 60 * 734.846923 * 2.64257787, 0.02);
  const JobSeries daly = simulate_checkpointed(60, 600, 60, 120, 3600, 0);
  check_mean(daly.times, 44935.5477, 0.01);
  CHECK(daly.get_mean_restarts() == make_relative_approx(12.4820966, 0.07));
  check_mean(simulate_checkpointed(60, 600, 60, 120, 3600, 30).times, 45310.0106, 0.012);
  check_mean(simulate_checkpointed(60, 600, 60, 120, 3600, 0, 0).times, 44861.6494, 0.01);
}

TEST_CASE("V13 and V14: the utilization of a checkpointed job, with minutes scaled to seconds") {
  const double best = mpi::compute_optimal_interval(200_s, 5_s).value();
  CHECK(best + 5 == make_relative_approx(46.4520153, 1e-8));
  check_mean(simulate_checkpointed(60, best, 5, 10, 200, 0).times, 60 * best / 0.754077541, 0.015);
  check_mean(simulate_checkpointed(60, 25, 5, 10, 200, 0).times, 60 * 25 / 0.734725087, 0.015);
  check_mean(simulate_checkpointed(60, best, 5, 10 + 49 * 0.5, 200, 0).times, 60 * best / 0.667136853, 0.025);
}

TEST_CASE("V15: three stages that roll back to the same, the previous and the first stage") {
  const auto solve_chain = [](int steps_back) {
    const Fraction success_probability = std::exp(-600.0 / 3600);
    IdVector<olap::StateId, olap::ChainState> states;
    for (int stage = 0; stage < 3; ++stage) {
      const auto next = stage < 2 ? std::optional{olap::StateId{stage + 1}} : std::nullopt;
      states.add({3630_s * (1 - success_probability),
                  {{next, success_probability},
                   {olap::StateId{std::max(0, stage - steps_back)}, 1 - success_probability}}});
    }
    return compute_absorption_times(states).front().value();
  };
  CHECK(solve_chain(0) == make_relative_approx(1975.0149, 1e-8));
  CHECK(solve_chain(1) == make_relative_approx(2235.46171, 1e-8));
  CHECK(solve_chain(2) == make_relative_approx(2354.85821, 1e-8));

  ScenarioFixture chain = make_poisson_fixture("olap", 600, 3600, 30).add_settings({"olap.recovery=coarse"});
  chain.stages = R"({"name": "a", "tasks": 1, "task_time": "600s", "blocking": true},
                    {"name": "b", "tasks": 1, "task_time": "600s", "blocking": true, "from": ["a"]},
                    {"name": "c", "tasks": 1, "task_time": "600s", "blocking": true, "from": ["b"]})";
  check_mean(JobSeries(chain.add_settings({"olap.materialize=all"}), 3000, 1e4).times, 1975.0149, 0.02);
  check_mean(JobSeries(chain, 3000, 2e4).times, 2354.85821, 0.04);
}

TEST_CASE("V16: a Weibull distribution is parameterized by its mean") {
  Random stream{1};
  std::vector<double> below_scale(20000);
  for (double& below : below_scale)
    below = stream.draw_duration(
                {.kind = DistributionKind::weibull, .mean = 3600_s, .shape = 0.7, .min = {}, .max = {}}) <
                    2843.99838_s
                ? 1
                : 0;
  check_mean(below_scale, 1 - std::exp(-1), 0.025);
}

TEST_CASE("V17: twenty tasks that retry individually, or all together") {
  check_mean(JobSeries(make_poisson_fixture("olap", 600, 3600, 30), 3000, 5000).times, 658.338, 0.02);
  const ScenarioFixture twenty = make_poisson_fixture("olap", 600, 3600, 30, 20);
  check_mean(JobSeries(twenty.add_settings({"olap.recovery=coarse"}), 1000, 4000).times, 1152.1, 0.04);
  check_mean(JobSeries(twenty, 400, 5e4).times, 5676.64, 0.22);
}

}  // namespace
}  // namespace faultline::pipeline
