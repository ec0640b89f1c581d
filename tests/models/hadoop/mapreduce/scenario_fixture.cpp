#include "tests/models/hadoop/mapreduce/scenario_fixture.hpp"

#include <format>

namespace faultline::mapreduce {

std::string ScenarioFixture::to_json_text() const {
  std::string keys = config;
  for (const std::string type : {"map", "reduce"}) {
    const std::string key = "mapred." + type + ".tasks.speculative.execution";
    if (!keys.contains(key)) keys += std::format(R"({}"{}": false)", keys.empty() ? "" : ", ", key);
  }
  return std::format(R"({{
    "cluster": {{"nodes_per_rack": {}, "node": {{"cores": {}, "nic": "100MB/s", "disk": "unlimited"}}{}}},
    "workload": {{{}}}, "faults": [{}],
    "strategies": {{"hadoop": {{"engine": "{}", "overheads": "none", "config": {{{}}}}}}}}})",
                     nodes, cores, cluster.empty() ? "" : ", " + cluster, workload, faults, engine, keys);
}

std::string make_stages(int maps, const std::string& map_time, int reduces, const std::string& reduce_time) {
  const std::string map = std::format(
      R"({{"name": "map", "tasks": {0}, "task_time": "{1}", "output": "{0}MB"}})", maps, map_time);
  const std::string reduce = std::format(
      R"(, {{"name": "reduce", "from": ["map"], "blocking": true, "tasks": {}, "task_time": "{}"}})", reduces,
      reduce_time);
  return R"("stages": [)" + map + (reduces > 0 ? reduce : "") + "]";
}

std::string make_jobs(int count, const std::string& stages) {
  std::string list;
  for (int job = 0; job < count; ++job)
    list += std::format(R"({}{{"name": "j{}", "submit": "{}s", {}}})", job > 0 ? ", " : "", job, 1000 * job,
                        stages);
  return R"("jobs": [)" + list + "]";
}

std::string make_fault(const std::string& kind, const std::string& target, const std::string& at,
                       const std::string& duration) {
  return std::format(R"({{"kind": "{}", "target": "{}", "at": "{}"{}}})", kind, target, at,
                     duration.empty() ? "" : R"(, "duration": ")" + duration + "\"");
}

double get_work(const EventLog& log, WorkOutcome outcome) { return sum_usage(log, outcome).work.value(); }

double get_detection_time(const EventLog& log) {
  return get_events<event::FaultDetected>(log).at(0).time.value();
}

double sum_node_work(const EventLog& log, NodeId node, Seconds since) {
  double total = 0;
  for (const auto& computed : get_events<event::WorkComputed>(log))
    total += computed.node == node && computed.since >= since ? computed.work.value() : 0;
  return total;
}

}  // namespace faultline::mapreduce
