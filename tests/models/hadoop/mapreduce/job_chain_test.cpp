#include "models/hadoop/mapreduce/job_chain.hpp"

#include <doctest/doctest.h>

#include "tests/support/simulation.hpp"

namespace faultline::mapreduce {
namespace {

/// Formats each Hadoop job as "maps>reduce", with fused stages concatenated and "=" for an identity map.
std::string format_rounds(const std::string& stages) {
  const Job job =
      parse_test_scenario(R"({"cluster": {"nodes_per_rack": 2}, "workload": {"stages": [)" + stages + "]}}")
          .workload.jobs.front();
  const JobChain chain = plan_chain(job);
  const auto get_name = [&](StepId step) {
    std::string name =
        chain.steps[step].stages.empty() ? "=" + job.stages[chain.steps[step].output_stage].name : "";
    for (const StageId stage : chain.steps[step].stages) name += job.stages[stage].name;
    return name;
  };
  std::string text;
  for (const Round& round : chain.rounds) {
    for (const StepId map : round.maps) text += get_name(map) + (map == round.maps.back() ? "" : ",");
    text += (round.reduce ? ">" + get_name(*round.reduce) : "") + ";";
  }
  return text;
}

std::string make_stage(const std::string& name, const std::string& from = "") {
  return R"({"tasks": 2, "task_time": "1s", "name": ")" + name + R"(", "from": [)" + from + "]}";
}

TEST_CASE("a DAG is split into one Hadoop job per shuffle") {
  const std::string a = make_stage("a") + ",";
  CHECK(format_rounds(make_stage("a")) == "a;");
  CHECK(format_rounds(a + make_stage("b", R"({"stage": "a", "exchange": "forward"})")) == "ab;");
  CHECK(format_rounds(a + make_stage("b") + "," + make_stage("c", R"("a", "b")")) == "a,b>c;");
  CHECK(format_rounds(a + make_stage("b", R"("a")") + "," + make_stage("c", R"("b")")) == "a>b;=b>c;");
  CHECK(format_rounds(a + make_stage("b", R"({"stage": "a", "exchange": "broadcast"})")) == "a;b;");
}

}  // namespace
}  // namespace faultline::mapreduce
