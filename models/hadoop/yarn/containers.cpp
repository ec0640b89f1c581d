#include "models/hadoop/yarn/containers.hpp"

#include <algorithm>
#include <utility>

#include "models/hadoop/yarn/rules.hpp"
#include "sim/world/connection.hpp"

namespace faultline::yarn {
namespace {

/// The interval of reducers' polls for map completion events.
constexpr Seconds event_poll_interval = 1_s;
/// A task exits after this many consecutive status reports have failed (Task.TaskReporter).
constexpr int max_status_failures = 3;

}  // namespace

Containers::Containers(World& world, FileSystem& file_system, const Config& config, HadoopJobId id,
                       mapreduce::RunningJob& job, const Actor& master, Callbacks callbacks)
    : world_(world),
      config_(config),
      id_(id),
      job_(job),
      master_(master),
      callbacks_(std::move(callbacks)),
      context_{world, file_system, config, *this} {}

bool Containers::is_connected(const Container& container) const {
  return can_reach(container.node) && world_.get_hosts()[container.node].incarnation == container.incarnation;
}

Fraction Containers::get_progress(AttemptId attempt) {
  const Container& container = containers_.at(attempt);
  if (container.last_progress) return *container.last_progress;
  const mapreduce::TaskAttempt* running = get_tracker(container.node).find_attempt({id_, attempt});
  return running ? running->get_progress() : 0;
}

// The copy phase is the first third of a reduce's progress.
int Containers::count_shuffling_reduces() {
  return static_cast<int>(std::ranges::count_if(containers_, [this](const auto& entry) {
    return entry.second.launch_time && job_.get_attempt(entry.first).slot == Slot::reduce &&
           get_progress(entry.first) < 0.5;
  }));
}

void Containers::add(AttemptId attempt, WorkerId worker, NodeId node) {
  nodes_.try_emplace(node, context_, node).first->second.attempts.insert(attempt);
  containers_.emplace(attempt, Container{worker, node, world_.get_hosts()[node].incarnation,
                                         Timer{world_.get_clock()}, Timer{world_.get_clock()}});
  unlaunched_.insert(attempt);
}

void Containers::launch_pending_attempts() {
  for (const AttemptId attempt : std::exchange(unlaunched_, {})) {
    const Container& container = containers_.at(attempt);
    if (launcher_.call_node_manager(attempt, {container.node, container.incarnation})) start_attempt(attempt);
  }
}

void Containers::start_attempt(AttemptId attempt) {
  Container& container = containers_.at(attempt);
  container.launch_time = world_.now();
  get_tracker(container.node).launch_attempt(job_.prepare_launch(attempt, container.node));
}

void Containers::handle_call_end(AttemptId attempt, bool is_successful) {
  if (!containers_.contains(attempt)) {
    callbacks_.on_stopped(attempt);
  } else if (is_successful) {
    start_attempt(attempt);
  } else {
    callbacks_.on_launch_failure(attempt);
  }
}

// A container whose launch is in progress is stopped when that call ends.
bool Containers::stop_container(AttemptId attempt, WorkOutcome outcome) {
  const Container& container = containers_.at(attempt);
  const NodeManagerAddress address{container.node, container.incarnation};
  const bool is_launched = container.launch_time.has_value();
  release_container(attempt, outcome);
  return is_launched ? launcher_.call_node_manager(attempt, address) : !launcher_.has_call(attempt);
}

void Containers::release_container(AttemptId attempt, WorkOutcome outcome) {
  const auto entry = containers_.extract(attempt);
  if (!entry) return;
  Node& node = nodes_.at(entry.mapped().node);
  node.tracker.kill_attempt({id_, attempt}, outcome);
  node.attempts.erase(attempt);
  unlaunched_.erase(attempt);
  callbacks_.on_release(attempt, entry.mapped().worker);
}

void Containers::release_all_containers(WorkOutcome outcome) {
  while (!containers_.empty()) release_container(containers_.begin()->first, outcome);
}

std::vector<AttemptId> Containers::get_attempts(NodeId node) const {
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) return {};
  return {found->second.attempts.begin(), found->second.attempts.end()};
}

void Containers::handle_node_change(NodeId host, const HostState& before) {
  launcher_.handle_node_change(host);
  const auto found = nodes_.find(host);
  const auto update_node = [this](NodeId id, Node& node) {
    for (const AttemptId attempt : node.attempts) update_timeout(attempt);
    request_heartbeat(id, 0);
  };
  if (host == master_.get_node()) {
    for (auto& [id, node] : nodes_) update_node(id, node);
  } else if (found != nodes_.end()) {
    update_node(host, found->second);
  }
  // Attempts may be destroyed only after their last progress has been saved.
  if (found != nodes_.end()) found->second.tracker.dispatch_host_change(before);
}

Seconds Containers::compute_deadline(Seconds last_report) const {
  return config_.task_timeout.is_positive()
             ? timeout_checks_.get_next_tick(last_report + config_.task_timeout)
             : Seconds::make_unlimited();
}

void Containers::update_timeout(AttemptId attempt) {
  Container& container = containers_.at(attempt);
  if (!container.launch_time) return;
  if (is_connected(container)) {
    container.last_progress.reset();
    container.timeout.cancel();
    container.status_call.cancel();
    return;
  }
  if (!container.last_progress) container.last_progress = get_progress(attempt);
  if (!container.status_call.is_set()) send_status(attempt, 0);
  if (!master_.is_running()) {
    container.timeout.cancel();
  } else if (!container.timeout.is_set()) {
    const PeriodicSchedule reports{*container.launch_time, config_.get_report_interval()};
    container.timeout.schedule_at(compute_deadline(reports.get_last_tick(world_.now())),
                                  [this, attempt] { callbacks_.on_timeout(attempt); });
  }
}

// The task's side while it is disconnected from the master. Only its first report has an open connection.
void Containers::send_status(AttemptId attempt, int failure_count) {
  Container& container = containers_.at(attempt);
  mapreduce::TaskAttempt* task = get_tracker(container.node).find_attempt({id_, attempt});
  if (task == nullptr || task->has_ended() || !world_.get_hosts().is_responsive(container.node)) return;
  if (failure_count == max_status_failures) {
    world_.record_event(event::RuleApplied{
        {"a task exited because it could not reach its application master", "ipc.client.rpc-timeout.ms"}});
    task->handle_master_loss();
    return;
  }
  const ConnectionResult response = world_.get_hosts().probe_endpoint(container.node, {master_.get_node()});
  Seconds duration = config_.rpc_timeout.is_positive() ? config_.rpc_timeout : Seconds::make_unlimited();
  if (response != ConnectionResult::unreachable && master_.has_crashed()) {
    duration = compute_ipc_connect_duration(config_, 0_s);
  } else if (response == ConnectionResult::unreachable && failure_count > 0) {
    duration = compute_ipc_connect_duration(
        config_, compute_connect_failure_delay(world_, container.node, master_.get_node(),
                                               config_.ipc_connect_timeout));
  }
  container.status_call.schedule_after(
      config_.get_report_interval() + duration,
      [this, attempt, failure_count] { send_status(attempt, failure_count + 1); });
}

void Containers::request_heartbeat(NodeId node, int /*ended_attempts*/) {
  nodes_to_poll_.insert(node);
  if (!report_timer_.is_set()) report_timer_.schedule_after(0_s, [this] { deliver_reports(); });
}

void Containers::deliver_reports() {
  // The order of simultaneous reports decides which hosts reducers contact first, so it must not be by name.
  std::vector<NodeId> nodes(std::from_range, std::exchange(nodes_to_poll_, {}));
  std::ranges::sort(nodes, {}, [this](NodeId node) { return phases_.derive_stream(node).draw_fraction(); });
  for (const NodeId node : nodes) {
    if (!can_reach(node)) continue;
    get_tracker(node).handle_reconnect();
    callbacks_.on_report(get_tracker(node).build_heartbeat());
  }
}

std::optional<Seconds> Containers::get_next_heartbeat(NodeId node, Seconds time) const {
  if (!can_reach(node)) return std::nullopt;
  const Seconds phase = event_poll_interval * phases_.derive_stream(node).draw_fraction();
  return PeriodicSchedule{phase, event_poll_interval}.get_next_tick(time);
}

}  // namespace faultline::yarn
