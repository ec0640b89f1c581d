#include <format>

#include "tests/tools/import_sandbox.hpp"

namespace faultline {
namespace {

constexpr const char* two_stages = R"({
  "cluster": {"racks": 2, "nodes_per_rack": 3},
  "workload": {"stages": [
    {"name": "a", "tasks": 4, "task_time": "1s"},
    {"name": "b", "tasks": 2, "task_time": "1s", "from": "a"}]},
  "faults": [{"kind": "crash", "target": "r0n0", "at": "1s"}]})";

/// Formats `pattern` with each number below `count`, and joins the results with `separator`.
std::string repeat_pattern(int count, std::string_view pattern, std::string_view separator = "") {
  std::string text;
  for (int number = 0; number < count; ++number)
    text.append(number > 0 ? separator : "").append(std::vformat(pattern, std::make_format_args(number)));
  return text;
}

TEST_CASE("a scenario error exits with status 2 and reports its location and cause") {
  const Sandbox sandbox;
  sandbox.write("s.json", two_stages);
  sandbox.write("twice.json", "{\"runs\": 1,\n \"runs\": 2}");
  sandbox.check_errors(
      {{"run twice.json", R"(twice.json:2:2: duplicate key "runs")"},
       {"run s.json --set workload.stages.a.from=b",
        "workload.stages.0.from: the stages form a cycle: a reads b reads a"},
       {"run s.json --set faults.0.at=5GB", R"(faults.0.at: "5GB" has an invalid or ambiguous unit)"},
       {"run s.json --set faults.0.every=0s", R"(faults.0.every: "0s" is out of range: it must be above 0)"},
       {"run s.json --set faults.0.target=r0n3", "faults.0.target: unknown node r0n3"},
       {"run s.json --set faults.0.target=namenode", R"(faults.0.target: unknown host "namenode")"}});
}

TEST_CASE("10,000 nodes and a million tasks are within the limits") {
  const Sandbox sandbox;
  sandbox.write("s.json", two_stages);
  const Sandbox::Result result = sandbox.run(
      "faultline check s.json --set cluster.racks=250 --set cluster.nodes_per_rack=40 --set "
      "workload.stages.a.tasks=1000000");
  CHECK(result.status == 0);
  CHECK(result.out == match_substring("10000 nodes"));
}

TEST_CASE("individually declared hosts keep their own links, however many share a router") {
  const ImportSandbox sandbox;
  const std::string hosts =
      repeat_pattern(4000, R"(<host id="h{0}" speed="1Gf"/><link id="l{0}" bandwidth="1{0}MBps"/>)"
                           R"(<route src="h{0}" dst="r"><link_ctn id="l{0}"/></route>)");
  const std::string start = R"(<platform version="4"><zone id="z" routing="Floyd"><router id="r"/>)" + hosts;
  sandbox.write("star.xml", start + "</zone></platform>");
  const Cluster cluster = sandbox.import_files("star.xml").cluster;
  CHECK(cluster.get_node_count() == 4000);
  CHECK(cluster.node.nic == Bandwidth{13999e6});  // the maximum
  sandbox.write("apart.xml", start +
                                 R"(<host id="x" speed="1Gf"/><router id="s"/>)"
                                 R"(<route src="x" dst="s"><link_ctn id="l0"/></route></zone></platform>)");
  sandbox.check_errors({{"import apart.xml", R"(no route from "h0" to "x")"}});
}

TEST_CASE("exceeding a scenario or sweep limit is rejected with the limit's value") {
  const Sandbox sandbox;
  sandbox.write("s.json", two_stages);
  const auto write_scenario = [&](const std::string& name, std::string_view stages,
                                  std::string_view extra_keys = "") {
    sandbox.write(name,
                  std::format(R"({{"cluster": {{"nodes_per_rack": 1}}, "workload": {{"stages": [{}]}}{}}})",
                              stages, extra_keys));
  };
  constexpr std::string_view stage = R"({{"tasks": 10000000, "task_time": "1s"}})";
  write_scenario("tasks.json", repeat_pattern(101, stage, ","));
  write_scenario("stages.json", repeat_pattern(1001, stage, ","));
  write_scenario("strategies.json", repeat_pattern(1, stage),
                 R"(, "strategies": {)" + repeat_pattern(1001, R"("s{}": {{"engine": "mpi"}})", ",") + '}');
  sandbox.write("deep.json", std::string(33, '['));
  sandbox.run("truncate -s 65M large.json");
  sandbox.check_errors(
      {{"run s.json --set cluster.nodes_per_rack=500001",
        "cluster: 1000002 nodes and spares exceed the limit of 1000000"},
       {"run s.json --set workload.stages.a.tasks=10000001",
        "workload.stages.0.tasks: 10000001 tasks exceed the limit of 10000000"},
       {"run tasks.json", "workload: 1010000000 tasks exceed the limit of 1000000000"},
       {"run stages.json", "workload.stages: 1001 stages exceed the limit of 1000"},
       {"run strategies.json", "strategies: 1001 strategies exceed the limit of 1000"},
       {"run deep.json", "deep.json:1:33: nesting depth exceeds the limit of 32"},
       {"run large.json", "large.json: size exceeds the limit of 64 MiB"},
       {"run s.json --set faults.0.target=each-node --set faults.0.every=50ms",
        "faults.0.every: 120 fault occurrences per second exceed the limit of 100"},
       {"run s.json --runs 10000001", "runs: \"10000001\" is out of range: it must be from 1 to 10000000"},
       {"sweep s.json --vary seed=1..101:+1 --vary cluster.racks=1..100:+1",
        "10100 points, over the limit of 10000"},
       {"sweep s.json --vary seed=1..20000:+1", "--vary: seed: a range has at most 10000 steps"},
       {"sweep s.json --vary seed=1..4 --runs 10000000",
        "at 9 points exceed the limit of 100000000 total runs"},
       {"sweep s.json --vary faults.0.at=1e-320s..1s:log", "is too large or too small for a range"}});
}

TEST_CASE("exceeding a platform or log limit is rejected with the limit's value") {
  const Sandbox sandbox;
  const auto write_platform = [&](const std::string& name, const std::string& members) {
    sandbox.write(name,
                  R"(<platform version="4"><zone id="z" routing="Floyd">)" + members + "</zone></platform>");
  };
  write_platform("hosts.xml", R"(<cluster id="c" radical="0-100000" speed="1Gf" bw="1GBps"/>)");
  write_platform(
      "links.xml",
      R"(<cluster id="c" radical="0-9" speed="1Gf" bw="1GBps" topology="FAT_TREE" topo_parameters="1;10;1000;1000"/>)");
  write_platform("parts.xml", repeat_pattern(3001, R"(<host id="h{}" speed="1Gf"/>)"));
  write_platform("twice.xml", R"(<host id="h" speed="1Gf" speed="2Gf"/>)");
  write_platform("deep.xml", repeat_pattern(32, "<a>") + repeat_pattern(32, "</a>"));
  sandbox.write("storm.csv", "start_ms,downtime_s\n1,1\n2,1\n");
  sandbox.write("s.json", two_stages);
  sandbox.check_errors(
      {{"import hosts.xml", "<cluster>: the platform exceeds the limit of 100000 hosts"},
       {"import links.xml", "exceeds the limit of 2000000 links"},
       {"import parts.xml", "3001 separately routed clusters and hosts exceed the limit of 3000"},
       {"import twice.xml", R"(<host>: duplicate attribute "speed")"},
       {"import deep.xml", "nesting depth exceeds the limit of 32"},
       {R"(run s.json --set 'faults.0={"trace": "storm.csv"}')",
        "fault occurrences per second exceed the limit of 100"}});
}

TEST_CASE("cyclic settings and queries are rejected") {
  const Sandbox sandbox;
  sandbox.write("comma.yaml", "{a: 1}\n,\n");
  sandbox.write("loop.yaml", "flinkConfiguration: &a {flinkConfiguration: *a}\n");
  const auto write_query = [&](const std::string& name, std::string_view inputs,
                               std::string_view drivers = "1") {
    sandbox.write(name, std::format(R"({{"queryId": "q", "state": "FINISHED", "queryStats": {{}}, "stages": {{
      "outputStageId": "q.0", "stages": [{{"stageId": "q.0", "stageStats": {{"totalDrivers": {}}}, "subStages": [{}]}}]}}}})",
                                    drivers, inputs));
  };
  write_query("loop.json", R"("q.0")");
  write_query("absent.json", R"("q.1")");
  write_query("wide.json", "", "2000000000");
  sandbox.check_errors({{"import comma.yaml", "comma.yaml:2: not valid YAML"},
                        {"import loop.yaml", "loop.yaml: nested over 32 deep"},
                        {"import loop.json", R"(loop.json: stage 0 is referenced twice)"},
                        {"import absent.json", R"(absent.json: stage 1 is not listed in the query)"},
                        {"import wide.json", "over the limit of 10000000"}});
}

TEST_CASE("a manifest with out-of-range numbers is reported as corrupt") {
  for (const char* edit :
       {R"(s/"identity": "/&ffff/)", R"(s/"runs": [0-9]*/"runs": 1e300/)",
        R"(s/"runs": [0-9]*/"runs": 2000000000/)", R"(s/"first_run": 0/"first_run": 2147483647/)"}) {
    const Sandbox sandbox;
    sandbox.run(std::format(
        "cp -r " FAULTLINE_SOURCE_DIR "/tests/tools/format-1 r && sed -i '{}' r/manifest.json", edit));
    sandbox.check_errors({{"report r", "manifest.json: corrupt"}});
  }
}

}  // namespace
}  // namespace faultline
