#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <set>
#include <utility>

#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/fault_entry.hpp"

namespace faultline::reading {
namespace {

std::string read_target_name(const Entry& entry) { return to_lower(trim_text(entry.get_text())); }

FaultScope read_scope(const Entry& target) {
  const std::string name = target.is_list() ? "" : read_target_name(target);
  if (name == "any-node") return FaultScope::any_node;
  if (name == "each-node") return FaultScope::each_node;
  return name == "each-rack" ? FaultScope::each_rack : FaultScope::listed;
}

/// Removes `prefix` and the following number from the start of `name`, and returns the number.
std::optional<std::size_t> consume_index(std::string_view& name, char prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + 1, name.data() + name.size(), number);
  if (error != std::errc{}) return std::nullopt;
  name.remove_prefix(end - name.data());
  return number;
}

[[noreturn]] void reject_host_name(const Entry& entry) {
  constexpr std::array<std::string_view, 7> keywords{"master",   "storage",   "source",   "sink",
                                                     "any-node", "each-node", "each-rack"};
  const std::string name = read_target_name(entry);
  if (read_scope(entry) != FaultScope::listed)
    entry.throw_error(quote_text(name) + " is valid only as the sole target");
  const std::string hint =
      find_closest_name(name, keywords)
          ? format_suggestion(name, keywords)
          : "; expected a node such as r0n3, a rack such as r0, " + join_alternatives(keywords);
  entry.throw_error("unknown host " + quote_text(entry.get_text()) + hint);
}

std::vector<NodeId> resolve_hosts(const Entry& entry, const Cluster& cluster) {
  const std::string name = read_target_name(entry);
  if (name == "master") return {cluster.get_master()};
  if (name == "storage") return {cluster.get_store()};
  if (name == "source") return {cluster.get_source()};
  if (name == "sink") return {cluster.get_sink()};

  std::string_view remainder = name;
  const auto rack = consume_index(remainder, 'r');
  const auto slot = consume_index(remainder, 'n');
  if (!rack || !remainder.empty()) reject_host_name(entry);
  if (std::cmp_greater_equal(*rack, cluster.racks))
    entry.throw_error(std::format("unknown rack r{}: the racks are r0 to r{}", *rack, cluster.racks - 1));
  std::vector<NodeId> machines = cluster.get_rack_machines(static_cast<RackId>(*rack));
  if (!slot) return machines;
  if (*slot >= machines.size())
    entry.throw_error(std::format("unknown node {}: the rack has n0 to n{}", name, machines.size() - 1));
  return {machines[*slot]};
}

/// Resolves a name or a list of names to sorted, unique hosts.
std::vector<NodeId> read_hosts(const Entry& names, const Cluster& cluster) {
  std::set<NodeId> hosts;
  for (const Entry& entry : names.get_items_or_self()) hosts.insert_range(resolve_hosts(entry, cluster));
  return {hosts.begin(), hosts.end()};
}

void read_target(const FaultEntry& entry, HostFault& fault) {
  const bool is_degradation = fault.kind == FaultKind::flaky || fault.kind == FaultKind::slow;
  if (is_degradation && !entry.fields.has_key("target") && (entry.keys.count || entry.keys.share)) {
    fault.scope = FaultScope::each_node;
    return;
  }
  const Entry target = entry.fields.require_key("target");
  fault.scope = read_scope(target);
  if (fault.scope == FaultScope::listed) fault.hosts = read_hosts(target, entry.scenario.cluster);
}

int count_targets(const Cluster& cluster, const HostFault& fault) {
  if (fault.scope == FaultScope::listed) return static_cast<int>(fault.hosts.size());
  if (fault.scope == FaultScope::each_rack) return cluster.racks;
  return fault.scope == FaultScope::any_node ? cluster.get_node_count() : cluster.get_machine_count();
}

TargetSubset read_subset(const FaultEntry& entry, int target_count) {
  if (entry.keys.count) entry.fields.reject_keys({"share"}, R"(conflicts with "count")");
  if (entry.keys.count > target_count)
    entry.fields.throw_at("count", "{} exceeds the number of targets, {}", *entry.keys.count, target_count);
  return {.count = entry.keys.count, .share = entry.keys.share};
}

void reject_invalid_targets(const FaultEntry& entry, const HostFault& fault) {
  using enum FaultKind;
  const Cluster& cluster = entry.scenario.cluster;
  const bool targets_master = std::ranges::binary_search(fault.hosts, cluster.get_master());
  const bool targets_storage = std::ranges::binary_search(fault.hosts, cluster.get_store());
  const auto is_stream_endpoint = [&](NodeId host) {
    return host == cluster.get_source() || host == cluster.get_sink();
  };
  const bool targets_stream = std::ranges::any_of(fault.hosts, is_stream_endpoint);
  const Fields& fields = entry.fields;
  if (!entry.scenario.workload.stream &&
      (targets_stream || std::ranges::any_of(fault.peers, is_stream_endpoint)))
    fields.throw_at(targets_stream ? "target" : "peers", "only a stream has a source and a sink");
  const bool is_node_fault = fault.kind == flaky || fault.kind == disk || fault.kind == preempt;
  if (is_node_fault && (targets_master || targets_storage || targets_stream))
    fields.throw_at("target", "a {} fault applies only to nodes", fields.require_key("kind").get_text());
  if (fault.kind != slow) return;
  if (targets_stream) fields.reject_keys({"resource"}, "does not apply to a source or sink");
  if (targets_master) fields.throw_at("target", "the master has no modelled resources to slow; use hang");
  if (targets_storage && cluster.storage.kind == StorageKind::dfs)
    fields.throw_at("target", "only external storage can be slow; for dfs, slow the nodes' disks");
  if (targets_storage && fault.resource.value_or(Resource::network) != Resource::network)
    fields.throw_at("resource", R"(must be "network" for external storage)");
}

void warn_if_rate_unlimited(const FaultEntry& entry, const HostFault& slow) {
  const Cluster& cluster = entry.scenario.cluster;
  const Machine& node = cluster.node;
  bool is_unlimited = (slow.resource == Resource::disk && node.disk.is_unlimited()) ||
                      (slow.resource == Resource::network && node.nic.is_unlimited());
  if (slow.hosts == std::vector{cluster.get_store()}) is_unlimited = cluster.storage.bandwidth.is_unlimited();
  if (is_unlimited) entry.add_warning("factor", "has no effect: the bandwidth is unlimited");
}

}  // namespace

HostFault read_host_fault(const FaultEntry& entry) {
  const FaultKeys& keys = entry.keys;
  const FaultKind kind = *keys.kind;
  HostFault fault;
  fault.kind = kind;
  read_target(entry, fault);
  const int target_count = count_targets(entry.scenario.cluster, fault);
  fault.subset = read_subset(entry, target_count);
  const int selected_count =
      keys.count.value_or(std::max(1, static_cast<int>(keys.share.value_or(1) * target_count)));
  const bool is_per_target = fault.scope == FaultScope::each_node || fault.scope == FaultScope::each_rack;
  fault.timing = entry.read_timing(is_per_target ? selected_count : 1);
  fault.spread = keys.spread;

  if (kind == FaultKind::preempt) fault.notice = keys.notice;
  if (kind == FaultKind::slow) entry.fields.require_key("factor");
  if (kind == FaultKind::flaky) entry.fields.require_key("probability");
  fault.resource = keys.resource;
  fault.factor = keys.factor.value_or(fault.factor);
  fault.probability = keys.probability.value_or(fault.probability);
  if (const auto peers = entry.fields.find_entry("peers")) {
    fault.peers = read_hosts(*peers, entry.scenario.cluster);
    if (fault.hosts.size() == 1 && fault.peers == fault.hosts)
      peers->throw_error("a host cannot be partitioned from itself");
  }
  reject_invalid_targets(entry, fault);
  if (kind == FaultKind::slow) warn_if_rate_unlimited(entry, fault);
  return fault;
}

}  // namespace faultline::reading
