#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/storage/file.hpp"
#include "models/storage/output_streams.hpp"
#include "sim/resources/flow.hpp"
#include "sim/world/world.hpp"

namespace faultline {

struct ReadRequest {
  NodeId reader;
  Extent extent;
  bool from_writer = false;  ///< selects the first of equally near replicas instead of an arbitrary one
};

/// Appends reads of `bytes` in total, spread over all blocks of `file`.
void add_file_reads(const File& file, Bytes bytes, NodeId reader, std::vector<ReadRequest>& reads);

/// A load, and the durable data that it reads and writes as it progresses.
struct OperationSpec {
  Load load;
  std::vector<ReadRequest> reads{};
  std::vector<WriteRequest> writes{};
  /// The client never writes to these nodes, and reads from them last.
  std::vector<NodeId> suspect_nodes{};
};

/// A Flow that also acts as the file system's client: it selects replicas and write pipelines, and waits for
/// unresponsive DataNodes. Callbacks follow the same rules as a Flow's.
class Operation {
 public:
  struct Callbacks {
    Callback on_done;
    /// A block could not be read or written. The operation makes no further progress.
    std::function<void(std::string cause)> on_failed;
    /// A fault has started or stopped stalling the operation.
    std::function<void(bool stalled)> on_stalled{};
  };

  Operation(FileSystem& file_system, OperationSpec spec, ProgressRange range, Callbacks callbacks);

  Fraction get_progress() const { return flow_ ? flow_->get_progress() : range_.from; }
  /// The current maximum progress per second.
  double get_max_rate() const {
    return flow_ && flow_->is_progressing() ? 1_s / flow_->get_min_duration() : 0;
  }
  /// The maximum progress per second, ignoring throttling, pauses and blocking.
  double get_uncontended_rate() const { return flow_ ? 1_s / flow_->get_uncontended_duration() : 0; }
  void set_paused(bool paused) {
    paused_ = paused;
    if (flow_) flow_->set_paused(paused);
  }
  void set_throttle(Seconds duration) {
    throttle_ = duration;
    if (flow_) flow_->set_throttle(duration);
  }
  void realign_segments() {
    if (flow_) flow_->realign_segments();
  }

  /// The data that `spec.writes[write_index]` has stored from the range's start until now, or until `up_to`.
  File take_output(std::size_t write_index, Fraction up_to = 1);

 private:
  std::int64_t count_worker_deaths() const;
  void start_flow();
  void retry_flow();
  bool add_reads(Load& load);
  std::optional<NodeId> find_nearest_replica(const ReadRequest& read) const;
  void stop_flow();
  void handle_flow_end();
  void handle_host_change(const HostState& state, const HostState& before);
  void update_stop();
  void open_blocks();
  void abandon_blocks();
  void handle_blocked_flow();
  Seconds compute_read_wait(const ReadRequest& read, NodeId source) const;
  std::optional<DataNodeWait> compute_wait();
  void defer_wait(const DataNodeWait& wait, Seconds since);
  void fail_over_datanodes();
  void handle_missing_replicas();
  void report_completion();
  void set_stalled(bool stalled);
  void report_failure(std::string cause);

  FileSystem& file_system_;
  World& world_;
  const Hosts& hosts_ = world_.get_hosts();
  Endpoint store_{world_.cluster().get_store(), ProcessRole::datanode};
  OperationSpec spec_;
  ProgressRange range_;
  std::int64_t deaths_at_start_ = count_worker_deaths();
  Callbacks callbacks_;
  std::vector<NodeId> sources_;  ///< by read
  OutputStreams streams_{file_system_, spec_.writes, spec_.suspect_nodes, range_};
  std::optional<Fraction> stop_;  ///< set if `flow_` ends there to open a block
  std::vector<NodeId> excluded_;  ///< from reads
  bool is_reading_ = false;       ///< the connections to `sources_` have been established
  int exhausted_rounds_ = 0;
  Seconds earliest_completion_;
  Rule completion_rule_ = socket_timeout_rule;  ///< the cause of `earliest_completion_`
  Seconds throttle_;
  std::optional<Seconds> waiting_since_;  ///< for an unresponsive DataNode
  bool paused_ = false;
  bool stalled_ = false;
  bool is_connecting_ = false;
  bool has_ended_ = false;
  std::optional<Flow> flow_;
  std::optional<Flow> replacement_flow_;  ///< copies open blocks to replacement DataNodes
  Timer timer_{world_.get_clock()};
  Timer notification_timer_{world_.get_clock()};
  Timer stop_timer_{world_.get_clock()};
  std::optional<Hosts::Subscription> subscription_;
};

}  // namespace faultline
