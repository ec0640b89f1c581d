#include "models/storage/pipeline_connector.hpp"

#include <algorithm>
#include <utility>

#include "models/storage/file_system.hpp"
#include "models/storage/name_node.hpp"
#include "sim/world/connection.hpp"

namespace faultline {

PipelineConnector::PipelineConnector(FileSystem& file_system, std::vector<NodeId> excluded)
    : file_system_(file_system),
      world_(file_system.get_world()),
      random_(file_system.derive_client_stream()),
      excluded_(std::move(excluded)) {}

bool PipelineConnector::may_fail() const {
  NameNode& name_node = *file_system_.name_node_;
  return world_.get_hosts().has_partition() ||
         std::ranges::any_of(name_node.get_down_nodes(), [&](NodeId node) {
           return name_node.get_placement().is_eligible(node) && !std::ranges::contains(excluded_, node);
         });
}

std::vector<NodeId> PipelineConnector::draw_pipeline(NodeId writer, std::size_t stream_index,
                                                     std::int64_t block, int retry_count) const {
  Random stream = random_.derive_stream(stream_index, block, retry_count);
  return file_system_.name_node_->get_placement().choose_random_pipeline(writer, excluded_, stream);
}

std::vector<NodeId> PipelineConnector::choose_reachable_pipeline(NodeId writer) {
  std::vector<NodeId> excluded = excluded_;
  excluded.append_range(file_system_.name_node_->get_down_nodes());
  while (true) {
    std::vector<NodeId> nodes = file_system_.name_node_->get_placement().choose_pipeline(writer, excluded);
    const std::optional<std::size_t> index = find_unreachable_index(writer, nodes);
    if (!index || !can_reach_name_node(writer)) return nodes;
    excluded.push_back(nodes[*index]);
  }
}

std::optional<NodeId> PipelineConnector::choose_replacement(NodeId writer, std::span<const NodeId> survivors,
                                                            std::span<const NodeId> original) {
  std::vector<NodeId> excluded = excluded_;
  excluded.append_range(original);
  while (true) {
    std::vector<NodeId> nodes(std::from_range, survivors);
    file_system_.name_node_->get_placement().add_targets(nodes, survivors.size() + 1, excluded);
    if (nodes.size() == survivors.size()) return std::nullopt;
    if (is_reachable(writer, nodes, survivors.size())) return nodes.back();
    excluded.push_back(nodes.back());
  }
}

bool PipelineConnector::can_reach_name_node(NodeId writer) const {
  return file_system_.can_connect(writer, world_.cluster().get_store());
}

// A pipeline needs every pair of its nodes to be connected, including the writer.
bool PipelineConnector::is_reachable(NodeId writer, std::span<const NodeId> nodes, std::size_t index) const {
  const Hosts& hosts = world_.get_hosts();
  return file_system_.can_connect(writer, nodes[index]) &&
         std::ranges::none_of(nodes.first(index), [&](NodeId earlier) {
           return !hosts.is_connected(earlier, nodes[index]) && hosts.is_connected(writer, earlier);
         });
}

std::optional<std::size_t> PipelineConnector::find_unreachable_index(NodeId writer,
                                                                     std::span<const NodeId> nodes) const {
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (!is_reachable(writer, nodes, index)) return index;
  }
  return std::nullopt;
}

Seconds PipelineConnector::compute_connect_delay(NodeId writer, std::span<const NodeId> nodes,
                                                 std::size_t index, Seconds start_delay) const {
  return compute_connect_failure_delay(
      world_, index == 0 ? writer : nodes[index - 1], nodes[index],
      file_system_.get_rules().compute_connect_timeout({index, nodes.size()}), start_delay);
}

std::optional<ConnectFailure> PipelineConnector::probe_pipeline(NodeId writer,
                                                                std::span<const NodeId> nodes) const {
  return find_unreachable_index(writer, nodes).transform([&](std::size_t index) {
    return ConnectFailure{nodes[index], compute_connect_delay(writer, nodes, index)};
  });
}

}  // namespace faultline
