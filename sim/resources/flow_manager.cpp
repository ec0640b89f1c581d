#include "sim/resources/flow_manager.hpp"

namespace faultline {

FlowManager::FlowManager(ResourceSolver& solver, Kernel& kernel)
    : solver_(solver),
      kernel_(kernel),
      allocator_(solver),
      link_totals_(solver.get_link_count()),
      subscription_(kernel.get_hosts(),
                    [this](NodeId host, const HostState& before) { handle_host_change(host, before); }) {}

void FlowManager::add_flow(Flow& flow) {
  flow.index_ = flows_.size();
  flows_.push_back(&flow);
}

void FlowManager::remove_flow(Flow& flow) {
  flows_.back()->index_ = flow.index_;
  flows_[flow.index_] = flows_.back();
  flows_.pop_back();
}

Work FlowManager::get_unmetered_work() const {
  Work work;
  for (const Flow* flow : flows_)
    work += flow->work_ * (flow->unmetered_ + flow->get_progress() - flow->from_);
  return work;
}

bool FlowManager::is_stalled(JobId job) const {
  bool any_blocked = false;
  bool any_paused = false;
  bool checkpoint_blocked = false;
  for (const Flow* flow : flows_) {
    checkpoint_blocked |= !flow->unit_ && flow->is_blocked();
    if (!flow->unit_ || flow->unit_->job != job) continue;
    if (flow->is_progressing()) return false;
    any_blocked |= flow->is_blocked();
    any_paused |= flow->paused_;
  }
  return any_blocked || (any_paused && checkpoint_blocked);
}

bool FlowManager::try_run_exclusively(Flow& flow) {
  if (is_idle() && solver_.get_topology().get_cluster().transfers == TransferMode::merged) {
    exclusive_flow_ = &flow;
    return true;
  }
  if (Flow* other = exclusive_flow_) {
    other->stop_progress();
    other->start_progress(/*allow_exclusive=*/false);
  }
  return false;
}

void FlowManager::handle_flow_stop(const Flow& flow) {
  if (is_delay(flow)) return;
  --progressing_count_;
  last_activity_ = solver_.get_time();
  if (exclusive_flow_ == &flow) exclusive_flow_ = nullptr;
}

void FlowManager::handle_host_change(NodeId host, const HostState& before) {
  last_activity_ = solver_.get_time();
  const HostState& state = kernel_.get_hosts()[host];
  const Topology& topology = solver_.get_topology();
  const auto scale_capacity = [&](Port port, double factor) {
    const LinkId link = topology.get_link(host, port);
    solver_.set_capacity(link, topology.get_nominal_capacities()[link] * factor);
  };
  scale_capacity(Port::cores, state.cpu_factor);
  scale_capacity(Port::disk, state.disk_factor);
  scale_capacity(Port::nic_out, state.network_factor);
  scale_capacity(Port::nic_in, state.network_factor);
  for (Flow* flow : flows_) flow->handle_host_change(host, before);
}

}  // namespace faultline
