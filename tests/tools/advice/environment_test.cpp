#include <format>

#include "tests/support/contains.hpp"
#include "tests/tools/advice/advice_sandbox.hpp"

namespace faultline {
namespace {

TEST_CASE("tune holds a fault rate at the scenario's value") {
  const AdviceSandbox sandbox;
  const std::string command = "tune " + get_regression_path("tune-optimizes-fault-rate") + " --runs 10";
  const std::string intervals = " --vary mpi.checkpoint.interval=30s,10min,unlimited";
  const std::string rates = " --vary faults.0.every.mean=2h,100y";
  const auto result = sandbox.run("faultline " + command + rates + intervals + " --json --out d");
  CHECK(result.err == match_substring("faults.0.every.mean is held at the scenario's value"));
  const auto tuned = nlohmann::json::parse(result.out);
  CHECK(tuned == sandbox.run_json(command + intervals));
  CHECK(tuned.at("strategies").at("mpi").at("set").at("mpi.checkpoint.interval") != "unlimited");
  CHECK_FALSE(sandbox.read_output("report d").contains("100y"));
  sandbox.check_errors({{command + rates, "nothing to tune"}});
}

TEST_CASE("tune uses the engine's default keys if the scenario's sweep has only environment keys") {
  const auto values = AdviceSandbox{}
                          .run_json("tune " + get_regression_path("tune-optimizes-fault-rate") +
                                    R"( --runs 2 --set 'sweep={"faults.0.every.mean": ["2h", "100y"]}')")
                          .at("strategies")
                          .at("mpi")
                          .at("set");
  CHECK(values.size() == 1);
  CHECK(values.contains("mpi.checkpoint.interval"));
}

TEST_CASE("an input of the workload or of the measurement is never recommended") {
  const AdviceSandbox sandbox;
  const std::string batch = get_regression_path("success-share-ignores-failed-jobs");
  const std::string stream = get_regression_path("tune-gives-up-exactly-once");
  const auto read_sweep = [&](const std::string& path, std::string_view axis) {
    return sandbox.read_output(std::format("sweep {} --runs 2 --vary {}", path, axis));
  };
  for (const std::string_view axis :
       {"workload.warmup=0s,90s", "node_hour_price=1,2", "deadline=1min,1h", "horizon=1h,2h",
        "sampling=plain,rare", "workload.jobs.0.stages.0.task_time=1s,60s",
        "workload.jobs.0.stages.0.input=1MB,1GB"}) {
    CAPTURE(axis);
    CHECK(read_sweep(batch, axis) == match_substring("No point is best"));
  }
  for (const std::string_view axis :
       {"workload.duration=10min,1h", "workload.slo.lag=30s,1h", "workload.stages.0.rate=1/s,1000/s",
        "workload.stages.1.record_time=1us,100us", "workload.stages.1.state=1MB,2GB"}) {
    CAPTURE(axis);
    CHECK(read_sweep(stream, axis) == match_substring("No point is best"));
  }
  for (const std::string_view axis :
       {"workload.stages.1.tasks=1,2", "workload.stages.1.sink=transactional,flushing",
        "cluster.node.cores=2,4"}) {
    CAPTURE(axis);
    CHECK_FALSE(read_sweep(stream, axis).contains("No point is best"));
  }
}

}  // namespace
}  // namespace faultline
