#include <format>

#include "sim/core/limits.hpp"
#include "sim/parser/file_cache.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/scenario/platform_network.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::reading {
namespace {

Parameter make_rate_parameter(std::string_view key, std::string_view fallback, std::string_view help) {
  return {.key = key, .fallback = fallback, .help = help, .min = "1B/s", .max = "unlimited"};
}

const Table<Cluster>& get_cluster_table() {
  static const Table<Cluster> table{
      {&Cluster::racks,
       {.key = "racks", .fallback = "1", .help = "The rack count. Racks are named r0, r1, ...", .min = "1"}},
      {&Cluster::nodes_per_rack,
       {.key = "nodes_per_rack",
        .help = "Nodes per rack, named r0n0, r0n1, ... Required unless platform is set.",
        .min = "1"}},
      make_structured_row("platform", "text",
                          "A SimGrid platform file that defines the nodes, racks and network."),
      make_structured_row("zones", "list of texts",
                          "platform: the zones, clusters or hosts to use. Unset: all."),
      make_structured_row("node", "object", "The hardware of every node."),
      {&Cluster::rack_uplink,
       make_rate_parameter("rack_uplink", "unlimited", "Rack-to-core bandwidth, per direction.")},
      {&Cluster::latency,
       {.key = "latency", .fallback = "0s", .help = "Network latency per hop.", .max = "1min"}},
      {&Cluster::spares,
       {.key = "spares", .fallback = "0", .help = "Idle nodes that replace nodes declared lost."}},
      make_structured_row("replacement", "object", "Replaces each crashed or preempted node."),
      make_structured_row("storage", "object", "The durable storage system."),
      {&Cluster::transfers,
       {.key = "transfers",
        .fallback = "merged",
        .help = "One network flow per node, or one per node pair (a much slower reference model).",
        .choices = {"merged", "per-pair"}}},
      {&Cluster::unreachable_host,
       {.key = "unreachable_host",
        .fallback = "drop",
        .help = "A new connection to a dead host times out, as on a routed or cloud network, or fails once "
                "the ARP entry has expired, as on one subnet.",
        .choices = {"drop", "no-route"}}}};
  return table;
}

const Table<Machine>& get_node_table() {
  static const Table<Machine> table{
      {&Machine::cores, {.key = "cores", .fallback = "4", .help = "Cores.", .min = "1", .max = "1024"}},
      {&Machine::nic, make_rate_parameter("nic", "10Gbps", "NIC payload bandwidth, per direction.")},
      {&Machine::disk,
       make_rate_parameter("disk", "500MB/s", "Disk bandwidth, shared by reads and writes.")}};
  return table;
}

struct ReplacementKeys {
  Seconds delay;
};

const Table<ReplacementKeys>& get_replacement_table() {
  static const Table<ReplacementKeys> table{
      {&ReplacementKeys::delay,
       {.key = "delay",
        .help = "The time from a node's failure until its replacement joins.",
        .max = "100y"}}};
  return table;
}

constexpr ConfigFile hdfs_site{.name = "hdfs-site.xml", .syntax = ConfigSyntax::hadoop_xml};
constexpr std::string_view replacement_enable_key =
    "dfs.client.block.write.replace-datanode-on-failure.enable";
constexpr std::string_view replacement_policy_key =
    "dfs.client.block.write.replace-datanode-on-failure.policy";
constexpr std::string_view replacement_best_effort_key =
    "dfs.client.block.write.replace-datanode-on-failure.best-effort";

/// The first of `aliases` is the Hadoop 1 name, which Hadoop 3 still accepts.
Parameter make_hdfs_duration(std::string_view key, std::string_view fallback, std::string_view help,
                             std::string_view bare_unit, const std::vector<std::string_view>& aliases) {
  return {.key = key,
          .fallback = fallback,
          .help = help,
          .aliases = aliases,
          .bare_unit = bare_unit,
          .min = "1ms",
          .native = {.file = hdfs_site, .key = aliases.front()}};
}

struct StorageKeys : Storage {
  bool is_replacement_enabled = false;
};

const Table<StorageKeys>& get_storage_table() {
  static const Table<StorageKeys> table{
      Dialect::hadoop,
      {{&Storage::kind,
        {.key = "kind",
         .fallback = "dfs",
         .help = "A replicated file system on the nodes, or an external store on the core switch.",
         .choices = {"dfs", "external"}}},
       {&Storage::replicas,
        {.key = "replicas",
         .fallback = "3",
         .help = "dfs: the replication factor, capped at the node count.",
         .aliases = {"dfs.replication"},
         .min = "1",
         .max = "512",
         .native = {.file = hdfs_site, .key = "dfs.replication"}}},
       // The block size is a multiple of the checksum chunk size.
       {&Storage::block_size,
        {.key = "block_size",
         .help = "dfs: the block size. Unset: 64 MiB under mapreduce, and 128 MiB under every other engine.",
         .aliases = {"dfs.block.size", "dfs.blocksize"},
         .bare_unit = "B",
         .min = "1MiB",
         .native = {.file = hdfs_site, .key = "dfs.block.size", .step = "512B"}}},
       {&Storage::heartbeat_interval,
        make_hdfs_duration("heartbeat_interval", "3s", "dfs: the DataNode heartbeat interval.", "s",
                           {"dfs.heartbeat.interval"})},
       {&Storage::recheck_interval,
        make_hdfs_duration("recheck_interval", "5min",
                           "dfs: a DataNode is declared dead after 2 recheck intervals plus 10 heartbeats.",
                           "ms", {"heartbeat.recheck.interval", "dfs.namenode.heartbeat.recheck-interval"})},
       {&Storage::socket_timeout,
        make_hdfs_duration("socket_timeout", "60s", "dfs: the client timeout for an unresponsive DataNode.",
                           "ms", {"dfs.socket.timeout", "dfs.client.socket-timeout"})},
       {&Storage::write_timeout,
        {.key = "write_timeout",
         .fallback = "8min",
         .help = "dfs: the timeout of a write that has filled its socket buffers. 0: none.",
         .aliases = {"dfs.datanode.socket.write.timeout"},
         .bare_unit = "ms",
         .native = {.file = hdfs_site, .key = "dfs.datanode.socket.write.timeout", .max = "2147468647ms"}}},
       {&StorageKeys::is_replacement_enabled,
        {.key = "replace_datanodes",
         .fallback = "true",
         .help = "dfs, Hadoop 3: a write pipeline may get a replacement for a failed DataNode.",
         .aliases = {replacement_enable_key},
         .native = {.file = hdfs_site, .key = replacement_enable_key}}},
       {&Storage::datanode_replacement,
        {.key = "replacement_policy",
         .fallback = "DEFAULT",
         .help = "dfs, Hadoop 3: when it gets one. DEFAULT: once at most half of three or more replicas are "
                 "left.",
         .aliases = {replacement_policy_key},
         .choices = {"DEFAULT", "ALWAYS", "NEVER|DISABLE"},
         .native = {.file = hdfs_site, .key = replacement_policy_key}}},
       {&Storage::is_replacement_best_effort,
        {.key = "replacement_best_effort",
         .fallback = "false",
         .help = "dfs, Hadoop 3: a write continues, instead of failing, if no replacement is available.",
         .aliases = {replacement_best_effort_key},
         .native = {.file = hdfs_site, .key = replacement_best_effort_key}}},
       {&Storage::replication_interval,
        make_hdfs_duration("replication_interval", "3s", "dfs: the interval between re-replication rounds.",
                           "s",
                           {"dfs.replication.interval", "dfs.namenode.redundancy.interval.seconds",
                            "dfs.namenode.replication.interval"})},
       {&Storage::replication_streams,
        {.key = "replication_streams",
         .fallback = "2",
         .help = "dfs: concurrent re-replication transfers per node.",
         .aliases = {"dfs.max-repl-streams", "dfs.namenode.replication.max-streams"},
         .min = "1",
         .native = {.file = hdfs_site, .key = "dfs.max-repl-streams"}}},
       {&Storage::replication_timeout,
        make_hdfs_duration(
            "replication_timeout", "5min", "dfs: the timeout of one block re-replication.", "s",
            {"dfs.replication.pending.timeout.sec", "dfs.namenode.reconstruction.pending.timeout-sec",
             "dfs.namenode.replication.pending.timeout-sec"})},
       {&Storage::bandwidth,
        make_rate_parameter("bandwidth", "unlimited", "external: total bandwidth, per direction.")},
       {&Storage::per_node_bandwidth,
        make_rate_parameter("per_node_bandwidth", "unlimited", "external: maximum bandwidth per node.")},
       {&Storage::latency,
        {.key = "latency", .fallback = "0s", .help = "external: latency per request.", .max = "1h"}}}};
  return table;
}

/// `"socket_timeout": 60` is unlikely to mean 60 ms, so only Hadoop's key names accept unitless milliseconds.
void reject_bare_milliseconds(const Fields& fields) {
  for (const Parameter& parameter : get_storage_parameters()) {
    const auto entry = fields.find_entry(parameter.key);
    if (entry && parameter.bare_unit == "ms" && entry->get_key() == parameter.key &&
        parse_number(entry->get_text()).value_or(0) != 0) {
      entry->throw_error(std::format(R"(has no unit: write "{0}s" or "{0}ms")", entry->get_text()));
    }
  }
}

Storage make_storage(StorageKeys keys) {
  if (!keys.is_replacement_enabled) keys.datanode_replacement = DatanodeReplacement::never;
  return keys;  // NOLINT(cppcoreguidelines-slicing): the flag is now part of the policy
}

Storage read_storage(const Entry& entry) {
  const Fields fields{entry, get_storage_parameters()};
  const Storage storage = make_storage(fields.bind_table(get_storage_table()));
  if (storage.kind == StorageKind::dfs) {
    fields.reject_keys({"bandwidth", "per_node_bandwidth", "latency"},
                       R"(applies only with "kind": "external")");
  } else {
    fields.reject_keys({"replicas", "block_size", "heartbeat_interval", "recheck_interval", "socket_timeout",
                        "write_timeout", "replace_datanodes", "replacement_policy", "replacement_best_effort",
                        "replication_interval", "replication_streams", "replication_timeout"},
                       R"(applies only with "kind": "dfs")");
  }
  reject_bare_milliseconds(fields);
  return storage;
}

std::string explain_cluster_key(std::string_view key) {
  if (key == "nodes") return R"(unknown key; the cluster's size is "racks" times "nodes_per_rack")";
  return find_parameter(get_node_table().parameters(), key) != nullptr ? "belongs in cluster.node" : "";
}

void read_platform(const Fields& fields, const ScenarioDocument& document, Cluster& cluster,
                   std::vector<Diagnostic>& warnings) {
  constexpr std::string_view cause = R"(conflicts with "platform", which defines the nodes and the network)";
  fields.reject_keys({"racks", "nodes_per_rack", "rack_uplink", "latency", "spares"}, cause);
  PlatformNetwork::Options options{fields.read_strings("zones"), {}, {}, cluster.node.disk};
  if (const auto node = fields.find_entry("node")) {
    const Fields node_fields{*node, get_node_table().parameters()};
    node_fields.reject_keys({"nic"}, cause);
    if (node_fields.has_key("cores")) options.cores = cluster.node.cores;
    if (node_fields.has_key("disk")) options.disk = cluster.node.disk;
  }
  const Entry entry = fields.require_key("platform");
  const std::string path = resolve_path(document.path, entry.get_text());
  cluster.network = entry.call_with_context([&] {
    return std::make_shared<const PlatformNetwork>(document.file_cache->get_network(path), options);
  });
  for (const std::string& warning : cluster.network->configure_cluster(cluster))
    warnings.push_back(entry.make_warning(warning));
  if (cluster.network->is_single_switch()) return;
  if (cluster.transfers == TransferMode::merged)
    fields.reject_keys({"transfers"}, R"("merged" cannot model this platform's shared links)");
  cluster.transfers = TransferMode::per_pair;
  constexpr int large_node_count = 300;
  if (cluster.get_node_count() > large_node_count) {
    warnings.push_back(entry.make_warning(std::format(
        R"({} nodes need one flow per node pair, which is slow to simulate; "zones" selects a subset)",
        cluster.get_node_count())));
  }
}

}  // namespace

Cluster read_cluster(const Entry& entry, const ScenarioDocument& document,
                     std::vector<Diagnostic>& warnings) {
  const Fields fields{entry, get_cluster_table().parameters(), explain_cluster_key};
  Settings settings = fields.read_settings();
  if (fields.has_key("platform")) settings.user_values["nodes_per_rack"] = 0;
  Cluster cluster = entry.call_with_context([&] { return get_cluster_table().bind(settings); });
  const std::int64_t machine_count = std::int64_t{cluster.racks} * cluster.nodes_per_rack + cluster.spares;
  entry.check_limit(machine_count, limits::machines, "nodes and spares");

  const auto node = fields.find_entry("node");
  cluster.node = node ? read_object(*node, get_node_table()) : get_node_table().bind();
  const auto storage = fields.find_entry("storage");
  cluster.storage = storage ? read_storage(*storage) : make_storage(get_storage_table().bind());
  if (const auto replacement = fields.find_entry("replacement"))
    cluster.replacement_delay = read_object(*replacement, get_replacement_table()).delay;
  if (fields.has_key("platform")) {
    read_platform(fields, document, cluster, warnings);
  } else {
    fields.reject_keys({"zones"}, R"(applies only with "platform")");
  }
  return cluster;
}

std::span<const Parameter> get_storage_parameters() { return get_storage_table().parameters(); }

std::vector<Section> get_cluster_sections() {
  return {{"cluster", get_cluster_table().parameters()},
          {"cluster.node", get_node_table().parameters()},
          {"cluster.replacement", get_replacement_table().parameters()},
          {"cluster.storage", get_storage_parameters()}};
}

}  // namespace faultline::reading
