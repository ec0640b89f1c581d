#include "models/storage/operation.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "models/storage/file_system.hpp"
#include "models/storage/name_node.hpp"
#include "sim/world/connection.hpp"

namespace faultline {

void add_file_reads(const File& file, Bytes bytes, NodeId reader, std::vector<ReadRequest>& reads) {
  for (const auto& [block, size] : file.get_extents())
    reads.push_back({reader, {block, size * (bytes / file.size())}});
}

Operation::Operation(FileSystem& file_system, OperationSpec spec, ProgressRange range, Callbacks callbacks)
    : file_system_(file_system),
      world_(file_system.get_world()),
      spec_(std::move(spec)),
      range_(range),
      callbacks_(std::move(callbacks)) {
  if (file_system_.name_node_ && !streams_.is_empty()) {
    subscription_.emplace(world_.get_hosts(), [this](NodeId host, const HostState& before) {
      handle_host_change(hosts_[host], before);
    });
  }
  start_flow();
}

std::int64_t Operation::count_worker_deaths() const {
  std::int64_t deaths = 0;
  const auto add_deaths = [&](NodeId worker) { deaths += hosts_[worker].incarnation; };
  for (const Endpoint endpoint : spec_.load.get_endpoints()) {
    if (endpoint.role == ProcessRole::worker && world_.cluster().is_machine(endpoint.host))
      add_deaths(endpoint.host);
  }
  for (const ReadRequest& read : spec_.reads) add_deaths(read.reader);
  for (const WriteRequest& write : spec_.writes) {
    if (write.bytes.is_positive()) add_deaths(write.writer);
  }
  return deaths;
}

// A new flow would not detect that a worker has restarted since the operation began.
void Operation::retry_flow() {
  if (count_worker_deaths() == deaths_at_start_) start_flow();
}

void Operation::start_flow() {
  Load load = spec_.load;
  if (!add_reads(load)) {
    handle_missing_replicas();
    return;
  }
  if (streams_.lacks_targets()) {
    report_failure("no DataNode was available to store a block");
    return;
  }
  streams_.add_load(load);
  if (!spec_.reads.empty() || !streams_.is_empty()) load.add_endpoint(store_);
  const auto on_unblocked = [this] {
    timer_.cancel();
    waiting_since_.reset();
    is_reading_ = true;
    set_stalled(false);
    update_stop();
  };
  stop_ = streams_.find_next_stop(range_.from);
  flow_.emplace(
      world_, std::move(load), ProgressRange{range_.from, stop_.value_or(range_.to)},
      Flow::Callbacks{[this] { handle_flow_end(); }, [this] { handle_blocked_flow(); }, on_unblocked});
  if (paused_) flow_->set_paused(true);
  flow_->set_throttle(throttle_);
  is_reading_ = !flow_->is_blocked();
  set_stalled(flow_->is_blocked());
}

void Operation::stop_flow() {
  if (get_progress() > range_.from) exhausted_rounds_ = 0;
  range_.from = get_progress();
  flow_.reset();
}

void Operation::handle_flow_end() {
  if (!stop_) {
    report_completion();
    return;
  }
  stop_flow();
  range_.from = *stop_;
  open_blocks();
}

// The next blocks may meet a DataNode that no pipeline of the flow includes.
void Operation::handle_host_change(const HostState& state, const HostState& before) {
  if (state.up == before.up && state.partition_changes == before.partition_changes) return;
  stop_timer_.schedule_after(0_s, [this] {
    if (is_connecting_ && !streams_.is_connect_blocked()) {
      timer_.cancel();
      open_blocks();
    } else {
      update_stop();
    }
  });
}

void Operation::update_stop() {
  // A flow without sources only waits for the NameNode, and a finished one only for its latency.
  if (has_ended_ || !flow_ || flow_->is_blocked() || sources_.size() < spec_.reads.size() ||
      get_progress() >= stop_.value_or(range_.to))
    return;
  const std::optional<Fraction> stop = streams_.find_next_stop(get_progress());
  if (!stop || (stop_ && *stop_ <= *stop)) return;
  stop_flow();
  retry_flow();
}

void Operation::open_blocks() {
  const std::optional<DataNodeWait> wait = streams_.open_blocks(range_.from);
  is_connecting_ = wait && !wait->is_queued;
  if (!wait) {
    retry_flow();
  } else if (wait->is_queued) {
    defer_wait(*wait, world_.now());
    timer_.schedule_after(0_s, [this] { abandon_blocks(); });
  } else {
    set_stalled(true);
    timer_.schedule_at(std::max(world_.now(), earliest_completion_) + wait->duration,
                       [this, rule = wait->rule] {
                         world_.record_event(event::RuleApplied{rule});
                         abandon_blocks();
                       });
  }
}

void Operation::abandon_blocks() {
  is_connecting_ = false;
  if (streams_.abandon_blocks()) {
    open_blocks();
  } else {
    report_failure("no write pipeline could be set up for a block");
  }
}

// Equally near replicas are taken in an order that differs between readers.
std::optional<NodeId> Operation::find_nearest_replica(const ReadRequest& read) const {
  const Cluster& cluster = world_.cluster();
  const BlockMap& blocks = file_system_.name_node_->get_blocks();
  std::vector<NodeId> nodes = blocks.get_locations(read.extent.block);
  std::erase_if(nodes, [&](NodeId node) {
    const bool reports_missing =
        !blocks.has_replica(node, read.extent.block) && file_system_.can_connect(read.reader, node);
    return reports_missing || std::ranges::contains(excluded_, node);
  });
  if (nodes.empty()) return std::nullopt;
  const std::size_t first =
      read.from_writer ? 0 : (to_index(read.reader) + to_index(read.extent.block)) % nodes.size();
  std::ranges::rotate(nodes, nodes.begin() + static_cast<std::ptrdiff_t>(first));
  const auto get_distance = [&](NodeId node) {
    if (std::ranges::contains(spec_.suspect_nodes, node)) return 3;
    return (node != read.reader ? 1 : 0) + (cluster.get_rack(node) != cluster.get_rack(read.reader) ? 1 : 0);
  };
  return std::ranges::min(nodes, {}, get_distance);
}

bool Operation::add_reads(Load& load) {
  sources_.clear();
  for (const ReadRequest& read : spec_.reads) {
    const std::optional<NodeId> source = file_system_.name_node_ ? find_nearest_replica(read) : store_.host;
    if (!source) return false;
    sources_.push_back(*source);
    load.add_disk_io({*source, ProcessRole::datanode}, read.extent.bytes);
    load.add_transfer({*source, ProcessRole::datanode}, {read.reader}, read.extent.bytes);
  }
  return true;
}

void Operation::handle_blocked_flow() {
  set_stalled(true);
  const std::optional<DataNodeWait> wait = file_system_.name_node_ ? compute_wait() : std::nullopt;
  if (!wait) {
    timer_.cancel();
    waiting_since_.reset();
    return;
  }
  if (!waiting_since_) waiting_since_ = world_.now();
  timer_.schedule_at(*waiting_since_ + (wait->is_queued ? 0_s : wait->duration), [this, wait = *wait] {
    const Seconds since = *std::exchange(waiting_since_, std::nullopt);
    if (wait.is_queued) {
      defer_wait(wait, since);
    } else if (wait.duration.is_positive()) {
      world_.record_event(event::RuleApplied{wait.rule});
    }
    fail_over_datanodes();
  });
}

// After a read has timed out, the client reconnects once to the same DataNode. One that lacks the block
// reports an error immediately.
Seconds Operation::compute_read_wait(const ReadRequest& read, NodeId source) const {
  if (file_system_.can_connect(read.reader, source)) return 0_s;
  const Seconds timeout = world_.cluster().storage.socket_timeout;
  const Seconds read_timeout = is_reading_ ? timeout : 0_s;
  return read_timeout + compute_connect_failure_delay(world_, read.reader, source, timeout, read_timeout);
}

// How long the client waits before it excludes the failed DataNodes; unset if none has failed.
std::optional<DataNodeWait> Operation::compute_wait() {
  std::optional<DataNodeWait> wait =
      streams_.compute_recovery_wait(get_progress(), flow_->get_min_duration());
  for (const auto& [source, read] : std::views::zip(sources_, spec_.reads)) {
    if (!hosts_.is_responsive(read.reader) ||
        file_system_.can_read_replica(read.reader, source, read.extent.block))
      continue;
    if (!wait) wait.emplace();
    wait->merge({compute_read_wait(read, source)});
  }
  return wait;
}

void Operation::defer_wait(const DataNodeWait& wait, Seconds since) {
  earliest_completion_ = std::max(earliest_completion_, since) + wait.duration;
  completion_rule_ = wait.rule;
}

void Operation::fail_over_datanodes() {
  for (const auto& [source, read] : std::views::zip(sources_, spec_.reads)) {
    if (!file_system_.can_connect(read.reader, source)) excluded_.push_back(source);
  }
  stop_flow();
  std::expected<Load, std::string> copies = streams_.recover_pipelines(range_.from);
  if (!copies) {
    report_failure(std::move(copies.error()));
  } else if (copies->get_endpoints().empty()) {
    retry_flow();
  } else {
    // The operation's own flow detects a fault that blocks the copies.
    const auto on_end = [this] {
      replacement_flow_.reset();
      retry_flow();
    };
    replacement_flow_.emplace(world_, std::move(*copies), ProgressRange{}, Flow::Callbacks{on_end, on_end});
  }
}

void Operation::handle_missing_replicas() {
  set_stalled(true);
  const auto schedule_retry = [this] {
    flow_.reset();
    const Fraction jitter = file_system_.derive_client_stream().draw_fraction();
    const Seconds delay =
        file_system_.get_rules().compute_read_retry_delay(std::max(0, exhausted_rounds_ - 1), jitter);
    timer_.schedule_after(delay, [this] {
      excluded_.clear();
      retry_flow();
    });
  };
  if (!hosts_.is_responsive(store_.host)) {
    // The client waits for the NameNode instead, modelled as a flow with an empty range.
    Load load = spec_.load;
    load.add_endpoint(store_);
    flow_.emplace(world_, std::move(load), ProgressRange{range_.from, range_.from},
                  Flow::Callbacks{schedule_retry});
  } else if (++exhausted_rounds_ > HdfsRules::block_read_retries) {
    report_failure("no replica of a stored block could be read");
  } else {
    schedule_retry();
  }
}

void Operation::report_completion() {
  has_ended_ = true;
  const bool is_delayed = earliest_completion_ > world_.now();
  if (is_delayed) set_stalled(true);
  timer_.schedule_at(earliest_completion_, [this, is_delayed] {
    if (is_delayed) world_.record_event(event::RuleApplied{completion_rule_});
    notification_timer_.cancel();
    std::exchange(callbacks_.on_done, nullptr)();
  });
}

void Operation::report_failure(std::string cause) {
  has_ended_ = true;
  timer_.schedule_at(earliest_completion_,
                     [failed = callbacks_.on_failed, cause = std::move(cause)] { failed(cause); });
}

void Operation::set_stalled(bool stalled) {
  if (std::exchange(stalled_, stalled) == stalled || !callbacks_.on_stalled) return;
  notification_timer_.schedule_after(0_s, [callback = callbacks_.on_stalled, stalled] { callback(stalled); });
}

File Operation::take_output(std::size_t write_index, Fraction up_to) {
  return streams_.take_output(write_index, std::min(get_progress(), up_to));
}

}  // namespace faultline
