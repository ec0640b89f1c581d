#include <format>
#include <random>

#include "tests/tools/import_sandbox.hpp"
#include "tests/tools/restart_sandbox.hpp"

namespace faultline {
namespace {

std::string get_regression_path(std::string_view name) {
  return std::format("{}/tests/regressions/{}", FAULTLINE_SOURCE_DIR, name);
}

FaultTrace import_trace(const std::string& arguments) {
  return std::get<FaultTrace>(ImportSandbox{}.import_files(arguments + " --replay").faults.at(0));
}

TEST_CASE("fit, import and replay agree on the failures and the mean outage") {
  struct OutageLogCase {
    const char* file;
    std::size_t failure_count;
    double down_minutes;
  };
  for (const auto& [file, failure_count, down_minutes] :
       {OutageLogCase{"outage-start-taken-from-repair-start.csv", 48, 1197},
        OutageLogCase{"outage-day-fraction-read-as-hours.csv", 48, 1197},
        OutageLogCase{"outage-node-count-ignored.csv", 264, 6648},
        OutageLogCase{"slurm-events-fixed-width.txt", 14, 3266}}) {
    INFO(std::string{file});
    const std::string arguments = get_regression_path(file) + " --fleet 20";
    const auto count = static_cast<double>(failure_count);
    const nlohmann::json fit = RestartSandbox{}.run_json("fit " + arguments);
    CHECK(fit.at("failures") == failure_count);
    CHECK(fit.at("repair").at("mean_s").get<double>() * count / 60 == doctest::Approx(down_minutes));

    const FaultTrace trace = import_trace(arguments);
    Seconds down_time;
    for (const FaultTrace::Outage& outage : trace.outages) down_time += outage.duration;
    CHECK(trace.outages.size() == failure_count);
    CHECK(down_time / 60_s == doctest::Approx(down_minutes));

    const auto fitted = std::get<HostFault>(ImportSandbox{}.import_files(arguments).faults.at(0));
    CHECK(fitted.timing.interval->mean / (trace.span * 20 / count) == doctest::Approx(1).epsilon(0.001));
  }
}

TEST_CASE("completed jobs are not failures") {
  const std::string path = get_regression_path("slurm-sacct-jobs.txt");
  CHECK(ImportSandbox{}.expect_error("fit " + path) == match_substring(" 1 failure in "));
  const FaultTrace trace = import_trace(path);
  REQUIRE(trace.outages.size() == 1);
  // From the first job's end, 4 March at 02:05, to that of the failed job, 13 March at 17:16.
  CHECK(trace.outages[0].start == 60_s * ((9 * 24 + 15) * 60 + 11));
  CHECK(trace.outages[0].duration == 3600_s);
}

TEST_CASE("availability intervals with no header are read by column index") {
  const std::string path = get_regression_path("availability-intervals.csv");
  CHECK(ImportSandbox{}.expect_error("fit " + path) == match_substring("the header row is missing"));
  const FaultTrace trace = import_trace(
      path +
      " --node-column 1 --state-column 2 --start-column 3 --end-column 4 --time-unit h --header false");
  REQUIRE(trace.outages.size() == 3);
  CHECK(trace.span == 180 * 3600_s);
  CHECK(trace.outages[1].start == 60 * 3600_s);
  CHECK(trace.outages[1].duration == 15 * 3600_s);
}

/// Two days in ticks of 34 s. Each instance is up for 80 ticks and down for 45 on average; if
/// `is_correlated`, all instances share one state.
std::string make_spot_series(std::size_t instance_count, bool is_correlated) {
  std::mt19937 random{11};
  std::vector<bool> is_up(is_correlated ? 1 : instance_count, true);
  nlohmann::json counts;
  for (int tick = 0; tick < 5082; ++tick) {
    counts.push_back(static_cast<std::size_t>(std::ranges::count(is_up, true)) *
                     (is_correlated ? instance_count : 1));
    for (auto state : is_up) {
      if (random() % (state ? 80U : 45U) == 0) state.flip();
    }
  }
  return nlohmann::json{{"metadata", {{"gap_seconds", 34}}}, {"data", counts}}.dump();
}

TEST_CASE("a spot series is fitted as a correlated fault only if its instances are correlated") {
  const RestartSandbox sandbox;
  const auto fit_series = [&](std::size_t instance_count, bool is_correlated) {
    sandbox.write("spot.json", make_spot_series(instance_count, is_correlated));
    return sandbox.run_json("fit spot.json").at("faults").at(0);
  };
  CHECK(fit_series(4, true).at("share") == 1);
  CHECK(fit_series(2, false).at("target") == "each-node");
  CHECK(fit_series(16, false).at("target") == "each-node");

  // A cycle of 125 ticks is 20.3 losses per day, or 163 on 8 nodes, whether fitted or replayed.
  const nlohmann::json fitted = fit_series(1, false);
  for (const std::string& fault : {fitted.dump(), std::string{R"({"trace": "spot.json"})"}}) {
    const Sandbox::Result result = sandbox.run(
        std::format("cp {} day.json && faultline run day.json --jobs 1 --runs 3 --set 'faults=[{}]'",
                    get_regression_path("fit-single-node-spot-correlation.json"), fault));
    CHECK_MESSAGE(result.status == 0, result.out, result.err);
  }
}

TEST_CASE("results of 0.2.0 load with a failure log that is now rejected") {
  const RestartSandbox sandbox;
  sandbox.run("cp -r " FAULTLINE_SOURCE_DIR "/tests/tools/release-0.2.0/log d");
  CHECK(sandbox.run("faultline fit d/inputs/*").status == 2);
  const auto result = sandbox.run_json("report d").at("strategies").at("mpi");
  CHECK(result.at("succeeded") == 2);
  CHECK(result.at("faults").at("mean") == 7);
  CHECK(sandbox.run("cat d/report.md").out == match_substring("rejects their log"));
}

}  // namespace
}  // namespace faultline
