#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "sim/kernel/hosts.hpp"
#include "sim/resources/topology.hpp"
#include "sim/scenario/cluster.hpp"

namespace faultline {

struct NodeBytes {
  NodeId node;
  Bytes bytes;
};

/// The core, disk and link demands of a unit of work, and the processes that take part in it.
class Load {
 public:
  explicit Load(const Cluster& cluster) : cluster_(&cluster) {}

  /// Adds one thread, which never uses more than one core.
  void add_compute(NodeId node, Work work);
  /// Adds CPU time for copying protected bytes, which is not part of the job's work. The load's threads on
  /// `node` share it in proportion to their work. If there are none, each call adds one thread.
  void add_copy_compute(NodeId node, Work work);
  /// Bytes read from or written to a disk.
  void add_disk_io(Endpoint endpoint, Bytes bytes);
  /// A transfer within one host has no cost.
  void add_transfer(Endpoint from, Endpoint to, Bytes bytes);
  /// All-to-all between workers: each receiver gets its bytes from the senders in proportion to theirs. All
  /// become endpoints even if no bytes are transferred. A node may appear more than once.
  void add_exchange(std::span<const NodeBytes> senders, std::span<const NodeBytes> receivers);
  /// The two halves of merged transfers, split by whether the peer is in the same rack.
  void add_send(Endpoint from, Bytes in_rack, Bytes cross_rack);
  void add_receive(Endpoint to, Bytes in_rack, Bytes cross_rack);
  /// The work cannot progress without `endpoint`.
  void add_endpoint(Endpoint endpoint) { endpoints_.push_back(endpoint); }
  /// The whole load takes at least `duration`, as with a rate-limited source. The largest value applies.
  void set_min_duration(Seconds duration) { min_duration_ = std::max(min_duration_, duration); }
  /// The load represents `connections` connections, and gets that many shares of each disk and link.
  void set_connection_count(double connections) { streams_ = connections; }
  /// Marks the load as a job's own work, as opposed to checkpointing or restoring. Compute always is.
  void set_work_unit(WorkUnit unit) {
    unit_ = unit;
    set_protected_job(unit.job);
  }
  /// Records the copying as protection time of `job`. A restore has none: its job's stall covers that time.
  void set_protected_job(JobId job) { protected_job_ = job; }

  /// May contain duplicates.
  std::span<const Endpoint> get_endpoints() const { return endpoints_; }

 private:
  friend class Flow;
  struct Segment {
    Route route;
    double amount;  ///< bytes, or core-seconds
    double longest_thread = 0;
    double copy_amount = 0;  ///< the part of `amount` from add_copy_compute()
    double longest_copy = 0;
  };
  void add_segment(Route route, Bytes bytes);
  void update_latency(bool leaves_rack, Seconds extra_latency = {});

  const Cluster* cluster_;
  std::vector<Segment> segments_;
  std::vector<Endpoint> endpoints_;
  std::vector<std::pair<NodeId, NodeId>> connections_;  ///< the hosts of each transfer with a DataNode
  Seconds min_duration_;
  Seconds latency_;
  double streams_ = 1;
  std::optional<WorkUnit> unit_;
  std::optional<JobId> protected_job_;
};

}  // namespace faultline
