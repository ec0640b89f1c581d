#include <doctest/doctest.h>

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "models/storage/file_system.hpp"
#include "models/storage/log_stream.hpp"
#include "models/storage/name_node.hpp"
#include "models/storage/operation.hpp"
#include "tests/support/bare_world.hpp"
#include "tests/support/between.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

constexpr Bytes one_gigabyte{1e9};

Cluster make_3x3_cluster(const std::string& storage = "{}") {
  return parse_test_scenario(R"({"workload": {"stages": [{"name": "map", "tasks": 1, "task_time": "1s"}]},
                           "cluster": {"racks": 3, "nodes_per_rack": 3, "storage": )" +
                             storage + "}}")
      .cluster;
}

BlockPlacement make_placement(const Cluster& cluster) {
  BlockPlacement placement(cluster, Random{1});
  for (const NodeId node : cluster.get_machines()) placement.set_eligible(node, true);
  return placement;
}

TEST_CASE("case 27: one replica is on the writer, and two on different nodes of one other rack") {
  const Cluster cluster = make_3x3_cluster();
  BlockPlacement placement = make_placement(cluster);
  std::map<NodeId, int> replicas;
  for (int block = 0; block < 54; ++block) {
    const NodeId writer{block % 9};
    const std::vector<NodeId> nodes = placement.choose_pipeline(writer, {});
    REQUIRE(nodes.size() == 3);
    CHECK(nodes[0] == writer);
    CHECK(cluster.get_rack(nodes[1]) != cluster.get_rack(writer));
    CHECK(cluster.get_rack(nodes[2]) == cluster.get_rack(nodes[1]));
    CHECK(nodes[2] != nodes[1]);
    for (const NodeId node : nodes) ++replicas[node];
  }
  for (const auto& [node, replica_count] : replicas) CHECK(replica_count == 18);
}

TEST_CASE("an externally written block spans at least two racks, with 3 or 5 replicas on distinct nodes") {
  for (const int expected : {3, 5}) {
    const Cluster cluster = make_3x3_cluster(R"({"replicas": )" + std::to_string(expected) + "}");
    const BlockPlacement placement = make_placement(cluster);
    for (std::uint64_t block = 0; block < 100; ++block) {
      Random stream{block};
      const std::vector<NodeId> nodes = placement.choose_random_targets(stream);
      std::map<RackId, int> racks;
      for (const NodeId node : std::set(nodes.begin(), nodes.end())) ++racks[cluster.get_rack(node)];
      int total = 0;
      for (const auto& [rack, replica_count] : racks) total += replica_count;
      CHECK(total == expected);
      CHECK(racks.size() >= 2);
    }
  }
}

TEST_CASE("case 27: a DataNode is alive after 630 s without heartbeats, and dead a millisecond later") {
  const Storage storage = make_3x3_cluster().storage;
  CHECK(compute_datanode_deadline(storage, 0_s, {630_s, 300_s}).value() == doctest::Approx(930));
  CHECK(compute_datanode_deadline(storage, 0_s, {630.001_s, 300_s}).value() == doctest::Approx(630.001));
}

struct WriteOptions {
  HdfsRelease release = HdfsRelease::hadoop_3;
  Bytes bytes = one_gigabyte;
  Seconds min_duration{};
  int writer_count = 1000;
};

/// Writes from node 0, and optionally reads it back at 100 s. Records each operation's end time, negated
/// if it fails.
class HdfsClient {
 public:
  HdfsClient(World& world, Measurements& results, const WriteOptions& options = {})
      : world_(world), results_(results), file_system_(world), timer_(world.get_clock()) {
    file_system_.set_release(options.release);
    OperationSpec spec{Load(world.cluster()), {}, {{NodeId{0}, options.bytes, options.writer_count}}};
    spec.load.set_min_duration(options.min_duration);
    start_operation(std::move(spec), [this] { file_ = operation_->take_output(0); });
  }

  void schedule_read(NodeId reader) {
    timer_.schedule_at(100_s, [this, reader] {
      OperationSpec spec{Load(world_.cluster())};
      for (const Extent& extent : file_.get_extents()) spec.reads.push_back({reader, extent});
      start_operation(std::move(spec), [] {});
    });
  }
  void record_replica_count() {
    results_.push_back(
        static_cast<double>(file_system_.get_locations(file_.get_extents().front().block).size()));
  }

 private:
  void start_operation(OperationSpec spec, const Callback& on_success) {
    const auto on_done = [this, on_success] {
      results_.push_back(world_.now().value());
      on_success();
    };
    const auto on_failed = [this](const std::string& /*cause*/) {
      results_.push_back(-world_.now().value());
    };
    operation_.emplace(file_system_, std::move(spec), ProgressRange{},
                       Operation::Callbacks{on_done, on_failed});
  }

  World& world_;
  Measurements& results_;
  FileSystem file_system_;
  File file_;
  std::optional<Operation> operation_;
  Timer timer_;
};

std::string make_rack_json(int nodes, const std::string& storage = "{}") {
  return R"({"node": {"nic": "100MB/s", "disk": "unlimited"}, "nodes_per_rack": )" + std::to_string(nodes) +
         R"(, "storage": )" + storage + "}";
}

Measurements measure_write_and_read(const std::string& cluster, std::string_view faults) {
  return run_in_world(cluster, faults, [](World& world, Measurements& results) {
    HdfsClient client(world, results);
    client.schedule_read(NodeId{0});
    world.run();
  });
}

TEST_CASE("a write is pipelined, and reading a local replica takes no time") {
  check_measurements(measure_write_and_read(make_rack_json(3), ""), {10, 100});
}

/// The end of one write, negated if it fails.
double measure_write(const std::string& cluster, std::string_view faults, const WriteOptions& options = {},
                     int run = 0) {
  const auto script = [&](World& world, Measurements& results) {
    const HdfsClient client(world, results, options);
    world.run();
  };
  return run_in_world(cluster, faults, script, RunId{run}).at(0);
}

std::string make_crash(std::string_view target, std::string_view time) {
  return std::format(R"({{"kind": "crash", "target": {}, "at": "{}"}})", target, time);
}

const std::string crash_at_4s = make_crash(R"("r0n1")", "4s");
const std::string one_block = R"({"block_size": "1GB"})";

// With two nodes, every pipeline is the writer and then r0n1.
TEST_CASE("an open block waits for the write timeout in Hadoop 1, and for an acknowledgement in Hadoop 3") {
  const WriteOptions hadoop_1{.release = HdfsRelease::hadoop_1};
  const auto measure_crash = [](const std::string& storage, const WriteOptions& options) {
    return doctest::Approx(measure_write(make_rack_json(2, storage), crash_at_4s, options));
  };
  // The rest of the block goes only to the writer's own disk, which takes no time.
  CHECK(measure_crash(one_block, hadoop_1) == 4 + 485);
  CHECK(measure_crash(R"({"block_size": "1GB", "dfs.datanode.socket.write.timeout": 120000})", hadoop_1) ==
        4 + 125);
  CHECK(measure_crash(R"({"block_size": "1GB", "write_timeout": 0})", hadoop_1) == 4 + 924.6);
  CHECK(measure_crash(R"({"block_size": "1GB", "replicas": 2})", {}) == 4 + 65);
  CHECK(measure_crash(R"({"block_size": "1GB", "replicas": 2, "dfs.socket.timeout": 20000})", {}) == 4 + 25);
}

TEST_CASE("the next block meets the failed DataNode again, and later blocks exclude it") {
  CHECK(measure_write(make_rack_json(2), crash_at_4s, {.release = HdfsRelease::hadoop_1}) ==
        doctest::Approx(4 + 485 + 63));
  CHECK(measure_write(make_rack_json(2, R"({"replicas": 2})"), crash_at_4s) == doctest::Approx(4 + 65 + 65));
  // The ARP entry has expired after at most 53 s, so the new connection fails in 3 s.
  const std::string subnet =
      R"({"unreachable_host": "no-route", )" + make_rack_json(2, R"({"replicas": 2})").substr(1);
  CHECK(measure_write(subnet, crash_at_4s) == doctest::Approx(4 + 65 + 3));
  // A failed disk reports an error immediately.
  CHECK(measure_write(make_rack_json(3), R"({"kind": "disk", "target": "r0n2", "at": "4s"})") ==
        doctest::Approx(10));
}

TEST_CASE("a write of less than a packet opens its pipeline at its end") {
  const WriteOptions small{.release = HdfsRelease::hadoop_1, .bytes = Bytes{1000}, .min_duration = 20_s};
  CHECK(measure_write(make_rack_json(2), crash_at_4s, small) == doctest::Approx(20 + 63));
  CHECK(measure_write(make_rack_json(2),
                      R"({"kind": "crash", "target": "r0n1", "at": "4s", "duration": "30s"})",
                      small) == doctest::Approx(34));
}

TEST_CASE("a block fails after four pipelines could not be set up") {
  const std::string two_racks = R"({"racks": 2, )" + make_rack_json(5).substr(1);
  CHECK(measure_write(two_racks, make_crash(R"("r1")", "4s"), {.bytes = Bytes{1000}, .min_duration = 20_s}) ==
        doctest::Approx(-(20 + 4 * 70)));
}

TEST_CASE("a long write meets a dead DataNode in its open block only as often as one block includes it") {
  // 60 blocks on 9 nodes: the open one includes r0n1 with probability 2/8, and a later one almost surely.
  int open_block_count = 0;
  for (int run = 0; run < 40; ++run) {
    const double delay = measure_write(make_rack_json(9), crash_at_4s,
                                       {HdfsRelease::hadoop_1, one_gigabyte * 4, 100_s, 1}, run) -
                         100;
    open_block_count += delay > 480 ? 1 : 0;
    CHECK(delay == (delay > 480 ? InRange{547.9, 556.1} : InRange{62.9, 66.1}));
  }
  CHECK(open_block_count == InRange{3, 18});
}

TEST_CASE("Hadoop 3 copies the open block to a replacement DataNode, or fails if there is none") {
  const auto measure_policy = [](int nodes, std::string_view keys) {
    const std::string storage =
        std::format(R"({{"block_size": "1GB", "replicas": 2, "replacement_policy": "ALWAYS"{}}})", keys);
    const std::string cluster = make_rack_json(nodes, storage);
    // With three nodes, only one of the two crashes is in the pipeline.
    const double first = measure_write(cluster, crash_at_4s);
    return doctest::Approx(
        nodes == 2 ? first : std::max(first, measure_write(cluster, make_crash(R"("r0n2")", "4s"))));
  };
  CHECK(measure_policy(3, "") == 4 + 65 + 4 + 6);
  CHECK(measure_policy(2, "") == -(4 + 65));
  CHECK(measure_policy(2, R"(, "replacement_best_effort": true)") == 4 + 65);
  CHECK(measure_policy(2, R"(, "dfs.client.block.write.replace-datanode-on-failure.enable": false)") ==
        4 + 65);

  Storage storage;
  storage.replicas = 3;
  CHECK_FALSE(HdfsRules(storage, HdfsRelease::hadoop_3).needs_replacement(2));
  CHECK(HdfsRules(storage, HdfsRelease::hadoop_3).needs_replacement(1));
  CHECK_FALSE(HdfsRules(storage, HdfsRelease::hadoop_1).needs_replacement(1));
  CHECK(HdfsRules(storage, HdfsRelease::hadoop_3).get_block_size() == 128_MiB);
  CHECK(HdfsRules(storage, HdfsRelease::hadoop_1).get_block_size() == 64_MiB);
}

/// The times at which three logs unblock their writer, after calls at 14 s: one that opens its pipeline, one
/// that fills the socket buffers, and one that is closed. Their pipelines are r0n0 and r0n1.
Measurements measure_log_waits(const std::string& faults) {
  return run_in_world(make_rack_json(2), faults, [](World& world, Measurements& results) {
    FileSystem file_system(world);
    file_system.set_release(HdfsRelease::hadoop_1);
    LogStream unopened(file_system, NodeId{0});
    LogStream busy(file_system, NodeId{0});
    LogStream idle(file_system, NodeId{0});
    busy.append(1_MiB);
    idle.append(1_MiB);
    results = {0, 0, 0};
    Timer timer(world.get_clock());
    timer.schedule_at(14_s, [&] {
      unopened.append(Bytes{65535});
      busy.append(Bytes{3 * 131072});
      CHECK_FALSE((unopened.is_blocked() || busy.is_blocked() || idle.is_blocked()));
      unopened.append(Bytes{1});
      busy.append(Bytes{1});
      idle.close();
      for (std::size_t index = 0; LogStream* stream : {&unopened, &busy, &idle}) {
        CHECK(stream->is_blocked());
        stream->set_unblock_callback([&, index] { results[index] = world.now().value(); });
        ++index;
      }
    });
    world.run();
  });
}

TEST_CASE("a log blocks its writer when it opens its pipeline, fills the socket buffers or is closed") {
  check_measurements(measure_log_waits(crash_at_4s), {14 + 63, 4 + 485, 4 + 63});
}

TEST_CASE("a log unblocks its writer when the DataNode is reachable again") {
  check_measurements(
      measure_log_waits(R"({"kind": "partition", "target": "r0n1", "at": "4s", "duration": "20s"})"),
      {24, 24, 24});
}

TEST_CASE("a second dead DataNode in a log's pipeline costs a failed connection, however much is written") {
  const auto script = [](World& world, Measurements& results) {
    FileSystem file_system(world);
    file_system.set_release(HdfsRelease::hadoop_1);
    LogStream stream(file_system, NodeId{0});
    stream.append(1_MiB);
    Timer timer(world.get_clock());
    timer.schedule_at(80_s, [&] {
      stream.append(1_MiB);
      stream.set_unblock_callback([&] { results.push_back(world.now().value()); });
    });
    world.run();
  };
  check_measurements(run_in_world(make_rack_json(3), make_crash(R"(["r0n1", "r0n2"])", "4s"), script),
                     {4 + 66 + 63});
}

TEST_CASE("a read from a dead replica fails over to another after the socket timeout") {
  // After losing its own disk, node 0 tries one of the other nodes first.
  std::multiset<double> read_ends;
  for (const std::string dead : {"r0n1", "r0n2"}) {
    read_ends.insert(measure_write_and_read(make_rack_json(3, R"({"dfs.replication.interval": 1000000})"),
                                            R"({"kind": "disk", "target": "r0n0", "at": "50s"},
                                        {"kind": "crash", "at": "50s", "target": ")" +
                                                dead + "\"}")
                         .back());
  }
  check_measurements({read_ends.begin(), read_ends.end()}, {110, 170});
}

TEST_CASE("a read fails after three more rounds if no replica is left, and the block is counted as lost") {
  const Measurements measurements =
      run_in_world(make_rack_json(3), R"({"kind": "disk", "target": "r0", "at": "50s"})",
                   [](World& world, Measurements& results) {
                     HdfsClient client(world, results);
                     client.schedule_read(NodeId{0});
                     world.run();
                     results.push_back(sum_counter(world.take_event_log(), Counter::lost_blocks));
                   });
  // Hadoop 3 waits for 0 to 3 s, 3 to 9 s and 6 to 15 s.
  REQUIRE(measurements.size() == 3);
  CHECK(-measurements[1] == InRange{109, 127});
  CHECK(measurements[2] == 1);
  const Storage storage;
  CHECK(HdfsRules(storage, HdfsRelease::hadoop_3).compute_read_retry_delay(2, 0.5) == 10.5_s);
  CHECK(HdfsRules(storage, HdfsRelease::hadoop_1).compute_read_retry_delay(2, 0.5) == 3_s);
}

TEST_CASE("an external store has a bandwidth, a limit per node and a latency") {
  const auto measure_external = [](const std::string& keys) {
    return measure_write_and_read(make_rack_json(3, R"({"kind": "external", )" + keys + "}"), "");
  };
  check_measurements(measure_external(R"("bandwidth": "50MB/s", "latency": "0s")"), {20, 120});
  check_measurements(measure_external(R"("per_node_bandwidth": "25MB/s", "latency": "1s")"), {41, 141});
}

TEST_CASE(
    "a dead node's blocks are re-replicated 630 to 930 s later, and the copies compete for the network") {
  // Four nodes for three replicas: whichever of 1 to 3 is without the block gets the new copy.
  int rebuilt = 0;
  for (const std::string dead : {"r0n1", "r0n2", "r0n3"}) {
    const Measurements measurements = run_in_world(
        make_rack_json(4), R"({"kind": "crash", "at": "99s", "target": ")" + dead + "\"}",
        [](World& world, Measurements& results) {
          HdfsClient client(world, results);
          TimerGroup timers(world.get_clock());
          std::list<Flow> competing_flows;
          // For 1000 s, each live node saturates the link to the next.
          timers.schedule_at(100_s, [&] {
            std::vector<NodeId> live;
            for (const NodeId node : world.cluster().get_machines()) {
              if (world.get_hosts()[node].up) live.push_back(node);
            }
            Load load(world.cluster());
            for (std::size_t from = 0; from < 3; ++from)
              load.add_transfer({live[from]}, {live[(from + 1) % 3]}, one_gigabyte * 100);
            competing_flows.emplace_back(world, std::move(load), ProgressRange{},
                                         Flow::Callbacks{[&] { results.push_back(world.now().value()); }});
          });
          for (const Seconds time : {725_s, 1060_s})
            timers.schedule_at(time, [&] { client.record_replica_count(); });
          world.run();
        });
    REQUIRE(measurements.size() == 4);
    CHECK(measurements[1] == 3);  // not yet detected
    CHECK(measurements[2] == 3);  // detected and re-replicated
    const bool copied = measurements[3] > 1101;
    CHECK(measurements[3] == doctest::Approx(copied ? 1110 : 1100));
    rebuilt += copied ? 1 : 0;
  }
  CHECK(rebuilt == 2);
}

}  // namespace
}  // namespace faultline
