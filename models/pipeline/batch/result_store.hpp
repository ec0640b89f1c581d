#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "models/dataflow/dataflow.hpp"
#include "models/pipeline/batch/lineage.hpp"
#include "models/pipeline/workers.hpp"
#include "models/shuffle/shuffle_service.hpp"
#include "models/storage/operation.hpp"

namespace faultline::pipeline {

/// The status of a fetch of local results, from best to worst.
enum class FetchStatus : std::uint8_t {
  available,
  stalled,      ///< a source does not respond
  partitioned,  ///< a network partition separates source and reader
  lost,         ///< a source reports that it no longer has them
};

/// The actual location of each task's stored output, and the resource demand of reading it.
class ResultStore {
 public:
  ResultStore(Dataflow& dataflow, const WorkerRegistry& workers, const Rules& rules);

  const ShuffleService& get_service() const { return service_; }
  /// Called when the partition's producer starts from zero progress.
  void clear(Partition partition) { (*this)[partition] = {}; }
  void register_local_partition(Partition partition, SlotId slot, WorkerId worker, OutputLocation output) {
    (*this)[partition] = {output, worker, slot};
  }
  void register_durable_partition(Partition partition, NodeId writer, File file);
  /// The master has lost the partition's worker, which deletes the partition if it is still alive.
  void mark_untracked(Partition partition) { (*this)[partition].is_tracked = false; }
  bool is_tracked(Partition partition) const { return (*this)[partition].is_tracked; }
  bool is_in_slot(Partition partition, SlotId slot) const {
    return (*this)[partition].worker && (*this)[partition].slot == slot;
  }

  /// Adds the reads of one consumer instance, which runs `tasks` on `node`. Returns the partitions read.
  std::vector<Partition> add_fetches(const Edge& edge, StageId consumer, std::span<const int> tasks,
                                     NodeId node, OperationSpec& demand);
  /// The status of all of a stage's local results, or of one `task`.
  FetchStatus check_status(StageId stage, std::optional<int> task, std::span<const NodeId> readers);
  /// A reader and a host of these results that cannot connect to each other, if there are any.
  std::optional<std::pair<NodeId, NodeId>> find_unreachable_source(StageId stage, std::optional<int> task,
                                                                   std::span<const NodeId> readers);
  /// Whether `reader` has determined, by an error or a timeout, that `partition` is unreadable.
  bool is_lost(Partition partition, NodeId reader) const;
  void invalidate_cache() { ++version_; }

 private:
  struct Location {
    OutputLocation output{};           ///< of a durable result: its writer
    std::optional<WorkerId> worker{};  ///< of a local result
    SlotId slot{};
    File file{};
    bool is_tracked = true;
  };
  struct StageResults {
    std::vector<Location> locations;
    std::vector<Partition> by_node{};  ///< computed on demand
    // Cached across consumers until a host changes state.
    std::optional<int> cache_version{};
    FetchStatus status = FetchStatus::available;
    std::vector<NodeId> source_nodes{};
  };

  Location& operator[](Partition partition);
  const Location& operator[](Partition partition) const {
    return stages_[partition.stage].locations[partition.task];
  }
  std::vector<Partition> sample_partitions(StageId producer, StageId consumer, Fraction share,
                                           int first_task);
  void add_read(Partition partition, Bytes bytes, NodeId node, OperationSpec& demand) const;
  FetchStatus get_status(const Location& location) const;
  bool is_unreachable(NodeId reader, NodeId source) const {
    return hosts_.probe_endpoint(reader, {source}) == ConnectionResult::unreachable;
  }
  void refresh_cache(StageResults& stored) const;

  Dataflow& dataflow_;
  const Hosts& hosts_ = dataflow_.get_world().get_hosts();
  ShuffleService service_{dataflow_.get_world(), {.spills = false}};
  const WorkerRegistry& workers_;
  const Rules& rules_;
  IdVector<StageId, StageResults> stages_;
  int version_ = 0;
};

}  // namespace faultline::pipeline
