#include <nlohmann/json.hpp>

#include <format>

#include "tests/support/shared_file.hpp"
#include "tests/tools/import_sandbox.hpp"

namespace faultline {
namespace {

/// Each of four one-core hosts sends 300 MB to each of the other three.
class AllToAllSandbox : public ImportSandbox {
 public:
  explicit AllToAllSandbox(const std::string& platform) {
    write("p.xml",
          R"(<platform version="4.1"><zone id="top" routing="Floyd">)" + platform + "</zone></platform>");
    write("s.json",
          R"({"cluster": {"platform": "p.xml"}, "strategies": {"s": {"engine": "olap", "overheads": "none"}},
      "workload": {"stages": [{"name": "a", "tasks": 4, "task_time": "0s", "output": "4800MB"},
                              {"from": "a", "tasks": 4, "task_time": "1ms"}]}})");
  }

  doctest::Approx measure_time(const std::string& flags = "") const {
    const Result result = run("faultline run s.json --json " + flags);
    REQUIRE_MESSAGE(result.status == 0, result.err);
    return doctest::Approx(
               nlohmann::json::parse(result.out)["strategies"]["s"]["completion_s"]["mean"].get<double>())
        .epsilon(1e-3);
  }
};

std::string make_cluster_xml(std::string_view id, std::string_view radical, std::string_view attributes = "",
                             std::string_view speed = "1Gf") {
  return std::format(R"(<cluster id="{0}" prefix="{0}" radical="{1}" speed="{3}" bw="100MBps" lat="0" {2}/>)",
                     id, radical, attributes, speed);
}

std::string make_two_sites(std::string_view policy, std::string_view speed = "1Gf") {
  return make_cluster_xml("a", "0-1") + make_cluster_xml("b", "5,7", "", speed) +
         std::format(R"(<link id="wan" bandwidth="80Mbps" sharing_policy="{}"/>
           <zoneRoute src="a" dst="b" gw_src="aa_router" gw_dst="bb_router"><link_ctn id="wan" direction="UP"/></zoneRoute>)",
                     policy);
}

TEST_CASE("a platform's bottleneck link determines the duration of an exchange") {
  CHECK(900.0 / 100 == AllToAllSandbox{make_cluster_xml("a", "0-3")}.measure_time());
  CHECK(1800.0 / 100 ==
        AllToAllSandbox{make_cluster_xml("a", "0-3", R"(sharing_policy="SHARED")")}.measure_time());
  CHECK(1800.0 / 50 ==
        AllToAllSandbox{make_cluster_xml("a", "0-3", R"(limiter_link="50MBps")")}.measure_time());
  CHECK(3600.0 / 200 == AllToAllSandbox{make_cluster_xml("a", "0-3", R"(bb_bw="200MBps")")}.measure_time());
  CHECK(2400.0 / 10 == AllToAllSandbox{make_two_sites("SHARED")}.measure_time());
  CHECK(1200.0 / 10 == AllToAllSandbox{make_two_sites("SPLITDUPLEX")}.measure_time());
  CHECK(300.0 / 10 == AllToAllSandbox{make_two_sites("FATPIPE")}.measure_time());
}

TEST_CASE("a fat tree spreads traffic over its top switches") {
  CHECK(
      1200.0 / 100 ==
      AllToAllSandbox{make_cluster_xml("a", "0-3", R"(topology="FAT_TREE" topo_parameters="2;2,2;1,1;1,1")")}
          .measure_time());
  CHECK(
      900.0 / 100 ==
      AllToAllSandbox{make_cluster_xml("a", "0-3", R"(topology="FAT_TREE" topo_parameters="2;2,2;1,2;1,1")")}
          .measure_time());
}

TEST_CASE("slower hosts take longer, cluster.zones excludes hosts, and faults slow a host's links") {
  const AllToAllSandbox sites{make_two_sites("SHARED", "250Mf")};
  const std::string compute = R"(--set 'workload.stages=[{"tasks": 4, "task_time": "10s"}]')";
  CHECK(40 == sites.measure_time(compute));
  CHECK(20 == sites.measure_time(compute + " --set cluster.zones=b"));
  CHECK(10 == sites.measure_time(compute + " --set cluster.zones=b --set cluster.node.cores=2"));
  CHECK(900.0 / 1 ==
        sites.measure_time(
            R"(--set 'faults={"kind": "slow", "target": "r1n1", "resource": "network", "factor": 0.01}')"));
}

TEST_CASE("an invalid platform is an input error") {
  for (const auto& [platform, cause] : std::vector<std::pair<std::string, std::string>>{
           {"<host", "p.xml:1:"},
           {"", "has no hosts"},
           {make_cluster_xml("a", "3-1"), "is not a range"},
           {make_cluster_xml("a", "0-1") + make_cluster_xml("b", "0-1"), R"(no route from "a0" to "b0")"},
           {make_cluster_xml("a", "0-4", R"(topology="FAT_TREE" topo_parameters="2;2,2;1,1;1,1")"),
            "has 4 leaves"},
           {make_cluster_xml("a", "0-3", "", "fast"), "is not a speed"},
           {make_two_sites("WIFI"), "sharing policy"}})
    CHECK(AllToAllSandbox{platform}.expect_error("run s.json") == match_substring(cause));
  CHECK(AllToAllSandbox{make_two_sites("SHARED")}.expect_error("run s.json --set cluster.transfers=merged") ==
        match_substring("cannot model"));
}

TEST_CASE("SimGrid's example platforms have the expected host counts") {
  for (const auto& [name, hosts] : {std::pair{"cluster_backbone", 100},
                                    {"cluster_fat_tree", 16},
                                    {"cluster_multi", 24},
                                    {"griffon", 92},
                                    {"g5k", 1528},
                                    {"hosts_with_disks", 3}}) {
    const auto path = find_shared_file(std::format("data/platforms/{}.xml", name));
    if (!path) continue;
    CHECK(ImportSandbox{}.import_files(*path).cluster.get_node_count() == hosts);
  }
}

}  // namespace
}  // namespace faultline
