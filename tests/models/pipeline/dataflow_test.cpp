// The duration of pipelined jobs without faults.

#include "models/dataflow/split_assignment.hpp"
#include "tests/models/pipeline/scenario_fixture.hpp"

namespace faultline::pipeline {
namespace {

double simulate_duration(const std::string& stages, const std::vector<std::string>& settings = {}) {
  return get_end_time(ScenarioFixture{.stages = stages, .settings = settings}.run());
}

TEST_CASE("whole tasks are balanced across the slots") {
  CHECK(simulate_duration(R"({"name": "a", "tasks": 9, "task_time": "10s"})") == make_approx(30));
  CHECK(
      simulate_duration(R"({"name": "a", "task_time": ["10s", "10s", "30s", "10s", "20s", "20s", "20s"]})") ==
      make_approx(30));
  CHECK(simulate_duration(R"({"name": "a", "tasks": 8, "task_time": "10s", "skew": 4})") == make_approx(40));
  CHECK(simulate_duration(R"({"name": "a", "tasks": 8, "task_time": "10s"})", {"cluster.node.cores=2"}) ==
        make_approx(10));
  CHECK(simulate_duration(R"({"name": "a", "tasks": 8, "task_time": "10s"})",
                          {"cluster.node.cores=2", "olap.slots.per.node=1"}) == make_approx(20));
}

TEST_CASE("a task is assigned to a node that holds its input") {
  const IdVector<SlotId, NodeId> slots{NodeId{0}, NodeId{1}};
  const std::vector<Split> splits{{{NodeId{1}}}, {{NodeId{0}}}};
  CHECK(assign_splits(splits, slots, [](int /*task*/, NodeId /*node*/) { return 1_s; }) ==
        SplitAssignment{{1}, {0}});
}

TEST_CASE("stages overlap on a node's cores, unless the consumer is blocking") {
  const std::string stages = R"({"name": "a", "tasks": 4, "task_time": "30s"},
                                {"name": "b", "tasks": 4, "task_time": "20s", "from": ["a"]})";
  CHECK(simulate_duration(stages) == make_approx(50));
  CHECK(simulate_duration(stages, {"cluster.node.cores=2"}) == make_approx(30));
  CHECK(simulate_duration(stages, {"cluster.node.cores=2", "workload.stages.b.blocking=true"}) ==
        make_approx(50));
}

TEST_CASE("the slowest of cores, links and disks determines the duration") {
  // Each node sends three quarters of its 5 GB to the others: 30 s.
  const std::string stages = R"({"name": "a", "tasks": 4, "task_time": "10s", "output": "20GB"},
                                {"name": "b", "tasks": 4, "task_time": "10s", "from": ["a"]})";
  CHECK(simulate_duration(stages) == make_approx(30));
  CHECK(simulate_duration(stages, {"cluster.node.nic=10Gbps"}) == make_approx(20));
  CHECK(simulate_duration(stages, {R"(workload.stages.b.from=[{"stage": "a", "exchange": "forward"}])"}) ==
        make_approx(20));
  CHECK(simulate_duration(stages, {R"(workload.stages.b.from=[{"stage": "a", "exchange": "broadcast"}])"}) ==
        make_approx(120));
  // Two of the four nodes send 5 GB through their rack's uplink.
  CHECK(simulate_duration(stages, {"cluster.racks=2", "cluster.nodes_per_rack=2",
                                   "cluster.rack_uplink=100MB/s"}) == make_approx(50));
  CHECK(simulate_duration(stages, {"workload.stages.a.input=16GB", "cluster.storage.replicas=4",
                                   "cluster.node.disk=100MB/s"}) == make_approx(40));
}

TEST_CASE("a hash join consumes its build side first") {
  // The build side has a quarter of the join's bytes, and so of its work: max(20, 10) + max(5, 30).
  CHECK(simulate_duration(R"({"name": "small", "tasks": 4, "task_time": "20s", "output": "1MB"},
                    {"name": "large", "tasks": 4, "task_time": "5s", "output": "3MB"},
                    {"name": "join", "tasks": 4, "task_time": "40s",
                     "from": [{"stage": "small", "build": true}, "large"]})",
                          {"cluster.node.cores=2"}) == make_approx(50));
}

TEST_CASE("a diamond through a blocking stage does not deadlock") {
  CHECK(simulate_duration(R"({"name": "a", "tasks": 4, "task_time": "10s"},
                    {"name": "b", "tasks": 4, "task_time": "20s", "from": ["a"], "blocking": true},
                    {"name": "c", "tasks": 4, "task_time": "30s", "from": ["a", "b"]})") == make_approx(60));
}

TEST_CASE("jobs are admitted in FIFO order, concurrently if slots are free") {
  const auto make_job = [](const std::string& name, int tasks) {
    return R"({"name": ")" + name + R"(", "stages": [{"name": "s", "task_time": "100s", "tasks": )" +
           std::to_string(tasks) + "}]}";
  };
  const EventLog log = ScenarioFixture{}
                           .add_settings({"workload.stages=null",
                                          "workload.jobs=[" + make_job("a", 2) + "," + make_job("b", 1) +
                                              "," + make_job("c", 4) + "," + make_job("d", 1) + "]"})
                           .run();
  std::vector<double> end_times(4);
  for (const auto& ended : get_events<event::JobEnded>(log))
    end_times[to_index(ended.job)] = ended.time.value();
  // The last job would fit beside the first two, but is not admitted before the third.
  CHECK(end_times == std::vector<double>{100, 100, 200, 300});
}

}  // namespace
}  // namespace faultline::pipeline
