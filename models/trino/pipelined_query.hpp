#pragma once

#include <map>
#include <optional>

#include "models/pipeline/job_master.hpp"
#include "models/trino/config.hpp"
#include "models/trino/discovery.hpp"

namespace faultline::trino {

/// A query under NONE or QUERY: all stages are pipelined, and any failure ends the attempt.
class PipelinedQuery final : public pipeline::JobMaster {
 public:
  PipelinedQuery(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow, const Config& config,
                 const Discovery& discovery);

 private:
  void handle_admission() override;
  void advance_job() override;
  void master_lost(bool has_lost_state) override;
  void handle_slot_change(pipeline::SlotId slot) override;
  bool is_result_delivered() override;

  ConnectionResult probe_worker(NodeId node) {
    return get_world().get_hosts().probe_endpoint(master_node_, {node});
  }
  bool is_for_client(pipeline::StepId step) const;
  void start_attempt();
  void retry_or_fail(const pipeline::Failure& failure);
  void check_buffer();
  /// The coordinator copies the result in one thread.
  void start_spooling(OperationSpec spec);

  const Config& config_;
  const Discovery& discovery_;
  Discovery::WorkerWait worker_wait_;
  NodeId master_node_ = get_world().cluster().get_master();
  Bytes result_size_;  ///< for the client
  int retry_count_ = 0;
  std::optional<Seconds> start_time_;
  bool backing_off_ = false;
  /// The deadline of output requests to each unresponsive node that ran a final stage.
  std::map<NodeId, Seconds> exchange_deadlines_;
  std::optional<Hosts::Subscription> subscription_;

  // A result that overflows the buffer is written to storage, and read back at the end.
  enum class SpoolState : std::uint8_t { unused, writing, written, reading, read };
  SpoolState spool_state_ = SpoolState::unused;
  File spooled_;
  std::optional<Operation> spooling_;
  std::optional<pipeline::Failure> spool_failure_;
};

}  // namespace faultline::trino
