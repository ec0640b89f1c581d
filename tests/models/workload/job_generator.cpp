#include "tests/models/workload/job_generator.hpp"

#include <algorithm>
#include <format>
#include <ranges>

namespace faultline::workload {
namespace {

std::string join_items(const std::vector<std::string>& items) {
  return {std::from_range, items | std::views::join_with(',')};
}

}  // namespace

double ClusterDraft::compute_bytes(double seconds, int tasks) const {
  int resource_count = count_nodes();
  if (bottleneck == Bottleneck::uplink) resource_count = racks;
  if (bottleneck == Bottleneck::store) resource_count = 1;
  return seconds * limited_rate * resource_count * tasks / count_slots();
}

// With a replica on every node, all reads are local, so locality rules have no effect.
std::string ClusterDraft::format_json() const {
  const auto format_rate = [this](Bottleneck resource) {
    return resource == bottleneck ? std::format(R"("{}B/s")", limited_rate) : R"("unlimited")";
  };
  const std::string storage =
      is_external
          ? std::format(R"("kind": "external", "bandwidth": {}, "per_node_bandwidth": {}, "latency": "{}s")",
                        format_rate(Bottleneck::store), format_rate(Bottleneck::storage_port), latency_s)
          : std::format(R"("replicas": {})", count_nodes());
  return std::format(
      R"({{"racks": {}, "nodes_per_rack": {}, "rack_uplink": {}, "node": {{"cores": {}, "nic": {}, "disk": {}}}, "storage": {{{}}}, "transfers": "{}"}})",
      racks, nodes_per_rack, format_rate(Bottleneck::uplink), cores, format_rate(Bottleneck::nic),
      format_rate(Bottleneck::disk), storage, is_per_pair ? "per-pair" : "merged");
}

ClusterDraft JobGenerator::draw_cluster(Bottleneck bottleneck, bool is_external) {
  return {.racks = bottleneck == Bottleneck::uplink ? 2 : draw_integer(1, 2),
          .nodes_per_rack = draw_integer(2, 3),
          .cores = draw_integer(1, 3),
          .bottleneck = bottleneck,
          .is_external = is_external,
          .latency_s = is_external && draw_boolean() ? draw_integer(50, 400) : 0};
}

StageDraft& JobGenerator::add_stage(int tasks, bool has_equal_tasks, int mean_s) {
  StageDraft& stage = stages.emplace_back(tasks, std::format(R"("{}s")", mean_s));
  if (has_equal_tasks) return stage;
  const std::string distribution = draw_element(
      std::array{R"("exponential")", R"("lognormal", "sigma": 0.5)", R"("weibull", "shape": 3)"});
  if (draw_integer(0, 3) > 0)
    stage.task_time = std::format(R"({{"dist": {}, "mean": "{}s"}})", distribution, mean_s);
  if (draw_boolean()) stage.skew = 1 + random_.draw_fraction() * std::min(3.0, (tasks - 1) / 2.0);
  return stage;
}

void JobGenerator::add_edge(std::size_t from, const std::string& exchange, bool is_build) {
  stages.back().edges.push_back(
      std::format(R"({{"stage": "s{}", "exchange": "{}", "build": {}}})", from, exchange, is_build));
}

std::string JobGenerator::format_stages() const {
  std::vector<std::string> items;
  items.reserve(stages.size());
  for (const StageDraft& stage : stages) {
    items.push_back(std::format(
        R"({{"name": "s{}", "tasks": {}, "task_time": {}, "skew": {:.2f}, "blocking": {}, "input": "{:.0f}B", "output": "{:.0f}B", "from": [{}]}})",
        items.size(), stage.tasks, stage.task_time, stage.skew, stage.blocking, stage.input, stage.output,
        join_items(stage.edges)));
  }
  return join_items(items);
}

}  // namespace faultline::workload
