#include <array>
#include <format>

#include "sim/kernel/random.hpp"
#include "tests/tools/advice/advice_sandbox.hpp"

namespace faultline {
namespace {

using Json = nlohmann::json;

/// An engine, a key that trades correctness for speed, and a key that can save time safely.
struct EngineCase {
  const char* engine;
  const char* config;
  const char* unsafe_axis;
  const char* safe_axis;
  bool is_stream = false;
};

constexpr std::array engine_cases{
    EngineCase{"mapreduce", R"({"mapred.max.map.failures.percent": 60})", "mapred.map.max.attempts=1,2,6",
               "mapred.tasktracker.expiry.interval=30s,10min"},
    EngineCase{"yarn", R"({"mapreduce.map.failures.maxpercent": 60})", "mapreduce.map.maxattempts=1,4",
               "mapreduce.task.timeout=1min,10min"},
    EngineCase{"spark", "{}", "spark.task.maxFailures=1,2,6", "cluster.node.cores=2,4"},
    EngineCase{"trino", R"({"retry-policy": "TASK"})", "task-retry-attempts-per-task=0,4",
               "retry-initial-delay=1s,10s"},
    EngineCase{"olap", R"({"olap.restart.delay": "30s"})", "olap.max.attempts=1,2,unlimited",
               "olap.restart.delay=1s,30s"},
    EngineCase{"storm", R"({"topology.max.spout.pending": 1000})", "topology.acker.executors=0,2",
               "nimbus.task.timeout.secs=10,30", true}};

int draw_between(Random& random, int minimum, int maximum) {
  return minimum + static_cast<int>(random.draw_fraction() * (maximum - minimum + 1));
}

Json draw_scenario(const EngineCase& engine_case, Random& random) {
  Json scenario{
      {"cluster", {{"nodes_per_rack", draw_between(random, 3, 4)}, {"spares", 1}, {"node", {{"cores", 2}}}}},
      {"strategies", {{"s", {{"engine", engine_case.engine}, {"config", Json::parse(engine_case.config)}}}}},
      {"seed", draw_between(random, 1, 1000)},
      {"runs", 10}};
  scenario["faults"].push_back({{"kind", "crash"},
                                {"target", "r0n1"},
                                {"at", std::format("{}s", draw_between(random, 15, 30))},
                                {"duration", "20min"}});
  if (engine_case.is_stream) {
    scenario["workload"] = Json::parse(std::format(
        R"({{"duration": "10min", "stages": [{{"name": "source", "tasks": 4, "rate": "{}/s", "record_size": "1kB"}},
            {{"from": ["source"], "tasks": 4, "record_time": "1ms", "sink": "flushing"}}]}})",
        draw_between(random, 500, 2000)));
    return scenario;
  }
  scenario["faults"].push_back(
      {{"kind", "task-error"}, {"probability", 0.04 + 0.1 * random.draw_fraction()}});
  for (int job = draw_between(random, 1, 3); job > 0; --job) {
    const Json stage{{"tasks", draw_between(random, 6, 10)},
                     {"task_time", std::format("{}s", draw_between(random, 30, 60))}};
    scenario["workload"]["jobs"].push_back(
        {{"name", std::format("job{}", job)}, {"stages", Json::array({stage})}});
  }
  return scenario;
}

/// Whether `candidate` loses more than the mean of `reference`, or than its ci95 if `beyond_interval`.
bool has_more_loss(const Json& candidate, const Json& reference, bool beyond_interval) {
  const double min_success =
      beyond_interval ? reference.at("job_success_ci95").at(0) : reference.at("job_success_share");
  return candidate.at("job_success_share") < min_success ||
         std::ranges::any_of(
             std::array{"dropped_share", "lost_records"},
             [&](const char* metric) {
               const bool has_interval = beyond_interval && !reference.at(metric).is_null();
               return get_mean(candidate, metric) > (has_interval
                                                         ? reference.at(metric).at("ci95").at(1).get<double>()
                                                         : get_mean(reference, metric));
             });
}

/// Computed from the points' metrics, independently of the ranking.
int count_unsafe_faster_points(const Json& sweep, const Json& current, const char* time_metric) {
  return static_cast<int>(std::ranges::count_if(sweep.at("points"), [&](const Json& point) {
    const Json& result = point.at("strategies").at("s");
    return !result.at(time_metric).is_null() &&
           get_mean(result, time_metric) < get_mean(current, time_metric) &&
           has_more_loss(result, current, false);
  }));
}

TEST_CASE("no recommendation of tune or sweep loses more than the current settings on independent runs") {
  constexpr int scenario_count = 18;
  constexpr std::array goals{"", " --minimize node_hours", " --deadline 1d --require 'deadline_share>=1%'"};
  int recommendation_count = 0;
  int unsafe_faster_count = 0;
  int unsafe_scenario_count = 0;
  for (int case_index = 0; case_index < scenario_count; ++case_index) {
    const EngineCase& engine_case = engine_cases.at(case_index % engine_cases.size());
    Random random = Random{2027}.derive_stream(case_index);
    const Json scenario = draw_scenario(engine_case, random);
    const AdviceSandbox sandbox;
    sandbox.write("random.json", scenario.dump());
    const std::string flags =
        std::format(" random.json --vary {} --vary {}{}", engine_case.unsafe_axis, engine_case.safe_axis,
                    engine_case.is_stream ? "" : goals.at(case_index / engine_cases.size()));
    INFO(scenario.dump(), flags);
    const auto run_scenario = [&](const std::string& extra_flags) {
      return sandbox.run_json("run random.json" + extra_flags).at("strategies").at("s");
    };

    const Json sweep = sandbox.run_json("sweep" + flags);
    const int unsafe = count_unsafe_faster_points(sweep, run_scenario(""),
                                                  engine_case.is_stream ? "visible_lag_s" : "job_latency_s");
    unsafe_faster_count += unsafe;
    unsafe_scenario_count += unsafe > 0 ? 1 : 0;

    const std::string independent = " --first-run 5000 --runs 30";
    const Json current = run_scenario(independent);
    for (const Json& advice : {sweep.at("best"), sandbox.run_json("tune" + flags).at("strategies").at("s")}) {
      const bool is_recommended = advice.value("significant", false) || advice.value("confirmed", false);
      CHECK(is_recommended == !advice.at("snippets").empty());
      if (!is_recommended) continue;
      ++recommendation_count;
      std::string changes;
      for (const auto& [key, value] : advice.at("set").items()) {
        if (!value.is_null()) changes += std::format(" --set {}={}", key, value.get<std::string>());
      }
      CAPTURE(changes);
      CHECK_FALSE(has_more_loss(run_scenario(independent + changes), current, true));
    }
  }
  MESSAGE(recommendation_count, " recommendations; ", unsafe_faster_count, " unsafe faster points in ",
          unsafe_scenario_count, " of ", scenario_count, " scenarios");
  CHECK(recommendation_count >= scenario_count / 2);
  CHECK(unsafe_scenario_count >= scenario_count * 2 / 3);
}

}  // namespace
}  // namespace faultline
