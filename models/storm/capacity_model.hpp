#pragma once

#include <vector>

#include "models/storm/spout.hpp"
#include "models/storm/task_input_table.hpp"
#include "sim/resources/load.hpp"

namespace faultline::storm {

/// Converts spout speeds into per-task work, and finds the maximum speeds that the cluster can sustain.
/// Speeds are in the order of the topology's spouts.
class CapacityModel {
 public:
  /// Valid only at the current simulated time.
  CapacityModel(World& world, const Config& config, const Topology& topology, const TaskInputTable& inputs,
                const std::vector<Spout>& spouts);

  /// Caps the highest `speeds` at a common level that the cluster sustains. Returns whether any was reduced.
  bool limit_speeds(std::vector<double>& speeds) const;
  InputRates compute_rates(const std::vector<double>& speeds) const;
  /// The processing totals per second of all available tasks at `rates`.
  ProcessingTotals compute_totals(const InputRates& rates) const;
  Load make_load(const InputRates& rates, Seconds duration) const;
  /// A tuple's wait in full queues up to the bottleneck; zero if the bottleneck is not a bolt.
  Seconds estimate_queue_time(const InputRates& rates) const;

 private:
  void propagate_rates(InputRates& rates) const;
  void add_compute(const InputRates& rates, double seconds, Load& load) const;
  std::vector<NodeBytes> sum_by_node(const Topology::Component& component, const InputRates& rates,
                                     Bytes record_size) const;
  void add_transfers(const InputRates& rates, double seconds, Load& load) const;
  double get_load_utilization(Load load) const;
  double get_utilization(const std::vector<double>& speeds) const;
  bool cap_speeds(std::vector<double>& speeds) const;
  NodeId get_node(TaskId task) const { return inputs_.get_status(task).node; }

  World& world_;
  const Config& config_;
  const Topology& topology_;
  const TaskInputTable& inputs_;
  const IdVector<TaskId, bool>& unavailable_ = inputs_.get_unavailable_tasks();
  const std::vector<Spout>& spouts_;
  InputRates redirected_ = inputs_.get_missed_records();  ///< the missed records and their descendant tuples
  ProcessingTotals redirected_totals_;
};

}  // namespace faultline::storm
