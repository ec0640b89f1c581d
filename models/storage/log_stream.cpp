#include "models/storage/log_stream.hpp"

#include <optional>

#include "models/storage/file_system.hpp"
#include "models/storage/output_streams.hpp"

namespace faultline {

LogStream::LogStream(FileSystem& file_system, NodeId writer)
    : file_system_(file_system),
      world_(file_system.get_world()),
      writer_(writer),
      connector_(file_system, {}),
      subscription_(world_.get_hosts(), [this](NodeId /*host*/, const HostState& /*before*/) {
        if (!pipeline_.empty()) update_timer_.schedule_after(0_s, [this] { resume_writer(); });
      }) {}

void LogStream::append(Bytes bytes) {
  if (is_closed_) return;
  size_ += bytes;
  unacknowledged_ += bytes;
  update_pipeline();
}

void LogStream::close() {
  if (!std::exchange(is_closed_, true)) update_pipeline();
}

// The streamer holds the lock of the packet queue while it connects or sends, so a writer blocks with it.
// Otherwise the writer continues while the stream waits for an acknowledgement.
bool LogStream::is_blocked() const {
  return timeout_timer_.is_set() &&
         (is_connecting_ || is_recovering_ || is_buffer_full_ || is_closed_ || needs_block());
}

bool LogStream::needs_block() const {
  const Bytes offset = file_system_.get_rules().get_block_size() * static_cast<double>(opened_count_);
  return !has_ended_ && (size_ >= offset + HdfsRules::packet_size || (is_closed_ && opened_count_ == 0));
}

// A writer that cannot reach the NameNode can neither open nor recover a pipeline.
void LogStream::update_pipeline() {
  const bool can_reach_name_node = connector_.can_reach_name_node(writer_);
  if (const std::optional<std::size_t> index = connector_.find_unreachable_index(writer_, pipeline_);
      !index) {
    timeout_timer_.cancel();
    is_recovering_ = false;
    if (is_connecting_) finish_connecting();
  } else if (!is_connecting_ && can_reach_name_node) {
    schedule_recovery(*index);
  }
  if (!timeout_timer_.is_set() && needs_block() && can_reach_name_node) open_block();
  if (!timeout_timer_.is_set() && is_closed_) {
    has_ended_ = true;
    pipeline_.clear();
  }
}

void LogStream::open_block() {
  pipeline_ = connector_.draw_pipeline(writer_, 0, opened_count_ + 1, retry_count_);
  const std::optional<ConnectFailure> failure = connector_.probe_pipeline(writer_, pipeline_);
  if (!failure) {
    finish_connecting();
    return;
  }
  is_connecting_ = true;
  is_buffer_full_ = false;
  timeout_timer_.schedule_after(failure->delay,
                                [this, datanode = failure->node] { handle_timeout(datanode); });
}

void LogStream::finish_connecting() {
  is_connecting_ = false;
  retry_count_ = 0;
  ++opened_count_;
}

void LogStream::schedule_recovery(std::size_t index) {
  const auto on_timeout = [this, datanode = pipeline_[index]] { handle_timeout(datanode); };
  // Recovery removes one DataNode at a time, so each further one costs a failed connection.
  if (is_recovering_) {
    if (!timeout_timer_.is_set())
      timeout_timer_.schedule_after(connector_.compute_connect_delay(writer_, pipeline_, index), on_timeout);
    return;
  }
  if (!timeout_timer_.is_set()) {
    outage_start_ = world_.now();
    unacknowledged_ = {};
  }
  const HdfsRules& rules = file_system_.get_rules();
  const PipelinePosition position{index, pipeline_.size()};
  const Seconds timeout = rules.compute_stream_timeout(position, unacknowledged_);
  is_buffer_full_ = timeout != rules.compute_ack_timeout(position);
  timeout_timer_.schedule_at(outage_start_ + timeout, on_timeout);
}

void LogStream::handle_timeout(NodeId datanode) {
  if (on_unblocked_)
    world_.record_event(event::RuleApplied{is_buffer_full_ ? write_timeout_rule : socket_timeout_rule});
  if (std::exchange(is_connecting_, false)) {
    connector_.exclude_node(datanode);
    pipeline_.clear();
    has_ended_ = ++retry_count_ > HdfsRules::block_write_retries;
  } else {
    std::erase(pipeline_, datanode);
    is_recovering_ = true;
    is_buffer_full_ = false;
  }
  resume_writer();
}

void LogStream::resume_writer() {
  update_pipeline();
  if (on_unblocked_ && !is_blocked()) std::exchange(on_unblocked_, nullptr)();
}

}  // namespace faultline
