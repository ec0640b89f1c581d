#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "sim/kernel/random.hpp"

namespace faultline::workload {

/// The only resource with a limited rate, apart from the cores.
enum class Bottleneck : std::uint8_t { disk, nic, uplink, storage_port, store };

struct ClusterDraft {
  int racks;
  int nodes_per_rack;
  int cores;
  Bottleneck bottleneck;
  bool is_external;
  int latency_s;
  bool is_per_pair = false;
  double limited_rate = 1e7;  ///< of the bottleneck, in bytes per second

  int count_nodes() const { return racks * nodes_per_rack; }
  int count_slots() const { return count_nodes() * cores; }
  /// The bytes that keep the bottleneck busy for `seconds` per wave of `tasks`.
  double compute_bytes(double seconds, int tasks) const;
  std::string format_json() const;
};

struct StageDraft {
  int tasks = 1;
  std::string task_time{};  ///< as JSON
  double skew = 1;
  bool blocking = false;
  double input = 0;
  double output = 0;
  std::vector<std::string> edges{};  ///< as JSON
};

/// Draws the parts of a fault-free scenario. Tasks take minutes, so that heartbeat intervals are negligible.
class JobGenerator {
 public:
  explicit JobGenerator(Random random) : random_(random) {}

  int draw_integer(int min, int max) { return min + static_cast<int>(random_.draw_index(max - min + 1)); }
  bool draw_boolean() { return draw_integer(0, 1) == 1; }
  template <class T, std::size_t Size>
  T draw_element(const std::array<T, Size>& elements) {
    return elements.at(random_.draw_index(Size));
  }

  ClusterDraft draw_cluster(Bottleneck bottleneck, bool is_external);
  /// Appends a stage whose tasks are equal, or else have a random distribution and skew.
  StageDraft& add_stage(int tasks, bool has_equal_tasks, int mean_s);
  /// Connects stage `from` to the latest stage.
  void add_edge(std::size_t from, const std::string& exchange, bool is_build = false);
  std::string format_stages() const;

  std::vector<StageDraft> stages;

 private:
  Random random_;
};

}  // namespace faultline::workload
