#include <doctest/doctest.h>

#include <filesystem>
#include <format>

#include "sim/parser/resolved.hpp"
#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

constexpr std::string_view unequal_platform = R"(<platform version="4.1"><zone id="z" routing="Floyd">
  <host id="small" speed="1Gf" core="2"><disk id="d" read_bw="100MBps" write_bw="100MBps"/></host>
  <host id="large" speed="1Gf" core="8"><disk id="d" read_bw="400MBps" write_bw="400MBps"/></host>
  <router id="r"/>
  <link id="fast" bandwidth="1GBps"/>
  <link id="slow" bandwidth="125MBps"/>
  <route src="small" dst="r"><link_ctn id="fast"/></route>
  <route src="large" dst="r"><link_ctn id="slow"/></route>
</zone></platform>)";

TEST_CASE("overrides do not change the document") {
  const ScenarioDocument document = parse_scenario_document(small_scenario, "s.json");
  const std::vector<Override> overrides{{"cluster.racks", "5"}};
  CHECK(build_scenario(document, get_fake_catalog(), overrides).scenario.cluster.racks == 5);
  CHECK(build_scenario(document, get_fake_catalog()).scenario.cluster.racks == 2);
}

TEST_CASE("a document reads each referenced file once") {
  const TempFile platform_file{"platform.xml", unequal_platform};
  const TempFile trace{"jobs.tsv", "a\t0\t0\t1000\t0\t0\n"};
  const TempFile log{"log.csv",
                     "node,start,end,rack\nn1,2024-01-01,2024-01-02,a\nn2,2024-01-05,2024-01-06,b\nn1,"
                     "2024-01-09,2024-01-10,a\n"};
  const std::string text = std::format(
      R"({{"cluster": {{"platform": "{}"}}, "workload": {{"trace": "{}"}}, "faults": [{{"trace": "{}"}}]}})",
      platform_file.get_path(), trace.get_path(), log.get_path());
  const ScenarioDocument document = parse_scenario_document(text, "s.json");
  const ScenarioFile base = build_scenario(document, get_fake_catalog());
  const std::vector<Fingerprint> expected_fingerprints = compute_fingerprints(base);
  CHECK(std::get<FaultTrace>(base.scenario.faults.front()).outages.size() == 3);

  for (const TempFile* file : {&platform_file, &trace, &log})
    REQUIRE(std::filesystem::remove(file->get_path()));
  CHECK_CONTAINS(get_parse_error(text), "cannot open");
  CHECK(compute_fingerprints(build_scenario(document, get_fake_catalog())) == expected_fingerprints);

  // The options that interpret each file still apply.
  const std::vector<Override> overrides{
      {"cluster.zones", "large"}, {"workload.split_size", "100B"}, {"faults.0.where", "rack=a"}};
  const Scenario point = build_scenario(document, get_fake_catalog(), overrides).scenario;
  CHECK(point.cluster.get_node_count() == 1);
  CHECK(point.workload.jobs.front().stages.front().tasks == 10);
  CHECK(std::get<FaultTrace>(point.faults.front()).outages.size() == 2);
}

TEST_CASE("get_machine returns each node's own hardware") {
  const TempFile platform_file{"platform.xml", unequal_platform};
  const Cluster cluster =
      parse_small_scenario({{"cluster", std::format(R"({{"platform": "{}"}})", platform_file.get_path())}})
          .scenario.cluster;
  const Machine& small = cluster.get_machine(NodeId{0});
  const Machine& large = cluster.get_machine(NodeId{1});
  CHECK(small.cores == 2);
  CHECK(small.nic == Bandwidth{1e9});
  CHECK(small.disk.value() == doctest::Approx(100e6));
  CHECK(large.cores == 8);
  CHECK(large.nic == Bandwidth{125e6});
  CHECK(large.disk.value() == doctest::Approx(400e6));
  CHECK(cluster.get_machine(cluster.get_master()) == cluster.node);
}

TEST_CASE("cached SWIM rows are converted with each scenario's own split_size") {
  const TempFile trace{"jobs.tsv", "a\t0\t0\t600\t0\t0\n"};
  const ScenarioDocument document = parse_scenario_document(
      std::format(R"({{"cluster": {{"nodes_per_rack": 1}}, "workload": {{"trace": "{}"}}}})",
                  trace.get_path()),
      "s.json");
  const auto count_map_tasks = [&](const char* split_size) {
    const std::vector<Override> overrides{{"workload.split_size", split_size}};
    const ScenarioFile file = build_scenario(document, get_fake_catalog(), overrides);
    return file.scenario.workload.jobs.front().stages.front().tasks;
  };
  CHECK(count_map_tasks("100B") == 6);
  CHECK(count_map_tasks("300B") == 2);
}

TEST_CASE("without a platform file, nodes and spares have the hardware of cluster.node") {
  const Cluster cluster =
      parse_small_scenario({{"cluster.node.cores", "3"}, {"cluster.spares", "1"}}).scenario.cluster;
  for (const NodeId node : cluster.get_machines()) CHECK(cluster.get_machine(node).cores == 3);
}

}  // namespace
}  // namespace faultline::test
