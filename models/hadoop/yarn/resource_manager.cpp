#include "models/hadoop/yarn/resource_manager.hpp"

#include <algorithm>
#include <utility>

namespace faultline::yarn {

ResourceManager::ResourceManager(World& world, FileSystem& file_system, Config config)
    : MasterBase(world, config.master_role == MasterHostRole::resource_manager
                            ? world.cluster().get_master()
                            : world.cluster().get_client()),
      world_(world),
      file_system_(file_system),
      config_(std::move(config)),
      nodes_(world, config_, *this,
             {.master = get_node(),
              .slots = {config_.count_node_containers(world.cluster()), 0},
              .expiry = config_.node_expiry,
              .expiry_key = "yarn.nm.liveness-monitor.expiry-interval-ms"}),
      master_scan_phase_(config_.master_expiry / 3 *
                         world.get_random().derive_stream("master scan").draw_fraction()),
      subscription_(world.get_hosts(),
                    [this](NodeId host, const HostState& before) { handle_node_change(host, before); }) {
  subscribe_to_host();
  nodes_.start();
}

bool ResourceManager::needs_slot(Slot /*slot*/) {
  return std::ranges::any_of(scheduler_.get_jobs(Demand::containers), [this](const auto& entry) {
    const Application& application = submissions.at(entry.second);
    return application.master ? application.master->needs_containers()
                              : application.needs_master() && can_start_master();
  });
}

void ResourceManager::schedule_allocation() {
  if (!config_.schedules_asynchronously) {
    nodes_.start_round();
  } else if (!allocation_timer_.is_set()) {
    allocation_timer_.schedule_after(0_s, [this] { allocate_containers(); });
  }
}

// Visits the nodes with a free container in the order of their heartbeats, until a whole round assigns none.
void ResourceManager::allocate_containers() {
  const mapreduce::HeartbeatSchedule& schedule = nodes_.get_schedule();
  const Seconds round_length = schedule.get_interval() * 1.001;
  Seconds cursor = world_.now();
  Seconds round_end = cursor + round_length;
  while (cursor <= round_end && needs_slot(Slot::map)) {
    const std::optional<WorkerId> worker = schedule.find_next_free_tracker(Slot::map, cursor);
    if (!worker) return;
    cursor = schedule.get_heartbeats(*worker).get_next_tick(cursor);
    if (nodes_.is_in_contact(*worker) && offer_node(*worker)) round_end = cursor + round_length;
  }
}

// Returns whether a container was assigned.
bool ResourceManager::offer_node(WorkerId worker) {
  bool assigned = false;
  for (auto next = scheduler_.select_job(Demand::containers);
       next && nodes_.get_slots(Slot::map).get_free_amount(worker) > 0;
       next = scheduler_.select_job(Demand::containers, next)) {
    const HadoopJobId id = scheduler_.get_job(*next);
    const Application& application = submissions.at(id);
    if (application.master) {
      assigned |= application.master->offer_node(worker);
    } else if (application.needs_master() && can_start_master()) {
      start_master(id, nodes_[worker].node, worker);
      assigned = true;
    }
  }
  return assigned;
}

void ResourceManager::handle_heartbeat(WorkerId worker) {
  const bool is_in_contact = nodes_.is_in_contact(worker);
  if (is_in_contact) {
    nodes_[worker].last_heartbeat = world_.now();
    update_health(worker);
  }
  if (config_.schedules_asynchronously || (is_in_contact && offer_node(worker))) {
    schedule_allocation();
  } else {
    nodes_.continue_round();
  }
}

void ResourceManager::handle_health_change(NodeId node) {
  for (const WorkerId worker : nodes_.get_trackers(node)) nodes_.schedule_heartbeat(worker);
}

// Unlike the JobTracker, the ResourceManager treats an unhealthy node as lost.
void ResourceManager::update_health(WorkerId worker) {
  const bool changed = nodes_.update_health(worker);
  nodes_.set_usable(worker, nodes_[worker].healthy);
  if (!changed || nodes_[worker].healthy) return;
  world_.increment_counter(Counter::faulty_listings);
  evict_containers(worker);
}

void ResourceManager::handle_join(WorkerId worker, bool /*is_new_process*/) {
  if (config_.has_fixed_port()) nodes_.expire_predecessors(worker, "yarn.nodemanager.address");
  update_health(worker);
  schedule_allocation();
}

void ResourceManager::handle_reconnect(WorkerId worker) {
  nodes_.schedule_heartbeat(worker, world_.now());
  schedule_allocation();
}

void ResourceManager::handle_loss(WorkerId worker) {
  evict_containers(worker);
  nodes_.remove(worker);
  schedule_allocation();
}

void ResourceManager::evict_containers(WorkerId worker) {
  for (auto& [id, application] : submissions) {
    // The master's container is aborted, which does not count as a failure.
    if (application.master && application.container == worker) restart_master(id, false);
    if (application.master) {
      application.master->handle_unusable_node(worker);
    } else if (application.job) {
      application.job->get_job_state().handle_tracker_loss(worker,
                                                           [](AttemptId /*attempt*/) { return true; });
    }
  }
}

void ResourceManager::handle_node_change(NodeId host, const HostState& before) {
  for (auto& [id, application] : submissions) {
    if (!application.master) continue;
    application.master->handle_node_change(host, before);
    if (host == application.master->get_node() || host == get_node()) monitor_master(id);
  }
  if (host == world_.cluster().get_master())
    timers_.schedule_at(world_.now(), [this] { start_masters_off_cluster(); });
}

void ResourceManager::handle_crash() {
  acknowledge_crash();
  if (config_.resource_manager_recovers) return;
  for (auto& [id, application] : submissions) {
    if (application.result) continue;
    application.timer.schedule_after(0_s, [this, job_id = id] {
      finish_job(job_id, "the ResourceManager stopped, and does not recover jobs after a restart");
    });
    application.silent_since.reset();
  }
}

HadoopJobId ResourceManager::submit(mapreduce::JobSpec spec, EndCallback on_end) {
  const HadoopJobId id = add_submission(std::move(spec), std::move(on_end));
  submissions.at(id).submission = scheduler_.add_job(id);
  set_demand(id, true);
  start_masters_off_cluster();
  schedule_allocation();
  return id;
}

Application ResourceManager::take_submission(HadoopJobId id) {
  scheduler_.remove_job(submissions.at(id).submission);
  return MasterBase::take_submission(id);
}

bool ResourceManager::can_start_master() const {
  if (config_.master_role != MasterHostRole::resource_manager) return false;
  return masters_in_containers_ == 0 ||
         masters_in_containers_ + 1 <=
             config_.masters_share * nodes_.get_slots(Slot::map).get_total_capacity();
}

void ResourceManager::start_masters_off_cluster() {
  const NodeId master = world_.cluster().get_master();
  if (config_.master_role != MasterHostRole::application_masters || !can_reach({master})) return;
  for (const auto& [submission, id] : scheduler_.get_jobs()) {
    if (submissions.at(id).needs_master()) start_master(id, master, std::nullopt);
  }
}

void ResourceManager::start_master(HadoopJobId id, NodeId host, std::optional<WorkerId> container) {
  Application& application = submissions.at(id);
  if (!application.job) {
    const auto on_kill = [&application](mapreduce::AttemptRef attempt, WorkerId /*worker*/) {
      if (application.master) application.master->kill_attempt(attempt.attempt);
    };
    const auto on_wake = [&application](WorkerId worker) {
      if (application.master) application.master->poll_worker(worker);
    };
    application.job = std::make_unique<mapreduce::RunningJob>(
        world_, config_, id, application.spec, mapreduce::RunningJob::Commands{on_kill, on_wake});
  }
  set_demand(id, false);
  application.container = container;
  if (container) {
    nodes_.assign_slot(*container, {id, master_attempt}, Slot::map);
    ++masters_in_containers_;
  }
  Allocator& allocator = *this;
  application.master = std::make_unique<ApplicationMaster>(
      world_, file_system_, config_, allocator, id, *application.job, host, [this, id] { finish_job(id); });
}

// AMLivelinessMonitor. If only the master process dies, its NodeManager reports that immediately.
void ResourceManager::monitor_master(HadoopJobId id) {
  Application& application = submissions.at(id);
  const ConnectionResult response = connect_to({application.master->get_node()});
  if (!is_running() || (response == ConnectionResult::accepted && application.master->is_alive())) {
    if (std::exchange(application.silent_since, std::nullopt)) application.timer.cancel();
    return;
  }
  if (application.silent_since || application.timer.is_set()) return;
  application.silent_since = world_.now();
  const bool reported = response == ConnectionResult::refused && !application.container;
  application.timer.schedule_at(
      reported ? world_.now()
               : mapreduce::compute_expiry_time(config_.master_expiry, master_scan_phase_, world_.now()),
      [this, id, &application, reported] {
        const Rule rule = reported ? Rule{"the application master's process ended"}
                                   : Rule{"the application master's heartbeats timed out",
                                          "yarn.am.liveness-monitor.expiry-interval-ms"};
        if (application.container) {
          nodes_.get_detector().suspect_worker(*application.container, rule);
        } else {
          world_.record_event(
              event::FaultDetected{application.master->get_node(), *application.silent_since, rule});
        }
        restart_master(id, true);
      });
}

void ResourceManager::stop_attempts(HadoopJobId id, WorkOutcome outcome) {
  Application& application = submissions.at(id);
  application.timer.cancel();
  application.silent_since.reset();
  if (!application.master) return;
  std::exchange(application.master, nullptr)->stop(outcome);
  set_demand(id, true);
  application.job->get_job_state().drop_open_attempts();
  if (!application.container) return;
  nodes_.release_slot(*application.container, {id, master_attempt});
  --masters_in_containers_;
  schedule_allocation();
}

void ResourceManager::restart_master(HadoopJobId id, bool is_failure) {
  Application& application = submissions.at(id);
  if (is_failure &&
      ++application.failure_count >= std::min(config_.job_master_attempts, config_.cluster_master_attempts)) {
    finish_job(id, "the application master reached its attempt limit");
    return;
  }
  world_.increment_counter(Counter::restarts);
  stop_attempts(id, WorkOutcome::lost);
  if (!config_.master_recovers) reset_job(id);
  start_masters_off_cluster();
}

Stall ResourceManager::describe_stall(HadoopJobId id) const {
  const Application& application = submissions.at(id);
  if (!is_running()) return {"the ResourceManager is down"};
  if (nodes_.count_usable_workers() == 0) return {"no NodeManager is left to take containers"};
  if (!application.master || application.silent_since) return {"no application master is running"};
  if (!application.master->needs_containers()) return {"tasks are still running", StallReason::running};
  return {application.job->get_job_state().get_blacklist().get_hosts().empty()
              ? "tasks are waiting for containers"
              : "tasks are waiting for containers on nodes that the job has not blacklisted",
          StallReason::unassigned_tasks};
}

}  // namespace faultline::yarn
