#include "models/trino/trino.hpp"

#include <algorithm>
#include <utility>

#include "models/pipeline/coordinator.hpp"
#include "models/trino/discovery.hpp"
#include "models/trino/pipelined_query.hpp"
#include "models/trino/spooled_query.hpp"

namespace faultline {
namespace trino {
namespace {

using task::Demand;

/// The coordinator under NONE and QUERY.
class PipelinedCoordinator final : public Engine {
 public:
  PipelinedCoordinator(FileSystem& file_system, JobListener& listener, Config config)
      : config_(std::move(config)),
        coordinator_(file_system, listener, make_rules(file_system.get_world()),
                     [this](pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow) {
                       return std::make_unique<PipelinedQuery>(coordinator, dataflow, config_, discovery_);
                     }),
        discovery_(file_system.get_world(), config_, [this](NodeId node, bool listed) {
          coordinator_.get_workers().set_blocked(node, !listed);
        }) {}

  void submit(JobId job) override { coordinator_.submit(job); }
  std::string why_stuck(JobId job) const override { return coordinator_.why_stuck(job); }
  Stall describe_stall(JobId job) const override { return coordinator_.describe_stall(job); }
  void shut_down() override { coordinator_.shut_down(); }

 private:
  // A task fails on the coordinator's or its consumers' error timeout, whichever expires first.
  pipeline::Rules make_rules(const World& world) const {
    // The delays run from the start of an outage, when they are the same for every host.
    const auto compute_delay = [&world](const RequestPolicy& policy, ConnectionResult response) {
      return compute_failure_delay(world, policy, world.cluster().get_master(), response);
    };
    const RequestPolicy task = config_.get_task_policy();
    const RequestPolicy exchange = config_.get_exchange_policy();
    const auto select_rule = [&](ConnectionResult response) {
      return compute_delay(exchange, response) < compute_delay(task, response) ? exchange_error_rule
                                                                               : task_error_rule;
    };
    return {.slots_per_node = config_.count_drivers(world.cluster().node),
            .start_up = config_.planning_overhead,
            .deploy = config_.deploy_overhead,
            .connection_timeout = compute_delay(exchange, ConnectionResult::unreachable),
            .detects_restarts = true,
            .deadline =
                [&world, compute_delay, task, exchange](ConnectionResult response,
                                                        std::optional<ConnectionResult> /*before*/) {
                  return world.now() +
                         std::min(compute_delay(task, response), compute_delay(exchange, response));
                },
            .reasons = {.silence = select_rule(ConnectionResult::unreachable),
                        .refusal = select_rule(ConnectionResult::refused),
                        .connection = exchange_error_rule}};
  }

  Config config_;
  pipeline::Coordinator coordinator_;
  Discovery discovery_;
};

/// The coordinator under TASK.
class SpoolingCoordinator final : public task::TaskEngine {
 public:
  SpoolingCoordinator(FileSystem& file_system, JobListener& listener, Config config)
      : TaskEngine(file_system, listener, config.get_task_policy().error_duration,
                   "the coordinator was lost"),
        config_(std::move(config)),
        allocator_(get_world().cluster(), config_.get_memory_pool(get_world().cluster().node),
                   config_.task_memory),
        discovery_(get_world(), config_,
                   [this](NodeId node, bool listed) {
                     allocator_.set_listed(node, listed);
                     for (const auto& [submission, job] : get_scheduler().get_jobs(Demand::resources))
                       get_scheduler().set_demand(submission, Demand::update, true);
                     resume_scheduling();
                   }),
        // Tasks have their own error timers. This detector declares a worker lost, which activates a spare.
        detector_(get_world(), ProcessRole::worker,
                  {.get_deadline =
                       [this](WorkerId worker, ConnectionResult response) {
                         return get_world().now() +
                                compute_failure_delay(get_world(), config_.get_task_policy(),
                                                      detector_.get_node(worker), response);
                       },
                   .on_joined = [this](WorkerId worker) { handle_join(worker); },
                   .on_lost = [](WorkerId /*worker*/) {},
                   .silence_rule = task_error_rule}),
        subscription_(get_world().get_hosts(), [this](NodeId host, const HostState& /*before*/) {
          for (const auto& [job, query] : get_running_jobs())
            static_cast<SpooledQuery&>(*query).handle_host_change(host);
        }) {
    detector_.start();
  }

 private:
  std::unique_ptr<Submission> start_job(task::TaskGraph& graph, SubmissionId submission) override {
    const JobId job = graph.get_dataflow().get_id();
    const auto on_wake = [this, submission] {
      get_scheduler().set_demand(submission, Demand::update, true);
      resume_scheduling();
    };
    const auto on_end = [this, job](task::Outcome outcome) { finish_job(job, std::move(outcome)); };
    return std::make_unique<SpooledQuery>(config_, allocator_, discovery_, graph, submission,
                                          SpooledQuery::Callbacks{on_wake, on_end});
  }

  void resume_scheduling() override {
    if (!round_timer_.is_set()) round_timer_.schedule_after(0_s, [this] { schedule_queries(); });
  }

  SpooledQuery* find_query(JobId job) const {
    const auto query = get_running_jobs().find(job);
    return query == get_running_jobs().end() ? nullptr : &static_cast<SpooledQuery&>(*query->second);
  }

  // A round visits only the queries that have changed, and those whose turn comes while memory is free.
  void schedule_queries() {
    if (!is_running()) return;
    task::Scheduler& scheduler = get_scheduler();
    auto visited = scheduler.take_jobs(Demand::update);
    for (const auto& [submission, job] : visited) {
      if (SpooledQuery* query = find_query(job)) query->request_nodes();
    }
    while (const std::optional<SubmissionId> submission = allocator_.select_query()) {
      const JobId job = scheduler.get_job(*submission);
      visited.emplace(*submission, job);
      find_query(job)->try_next_request();
    }
    allocator_.end_round();
    for (const auto& [submission, job] : visited) {
      SpooledQuery* const query = find_query(job);
      scheduler.set_demand(submission, Demand::resources, query != nullptr && query->launch_tasks());
    }
  }

  void handle_join(WorkerId worker) {
    const auto [entry, is_first] = workers_.try_emplace(detector_.get_node(worker), worker);
    if (!is_first)
      detector_.expire_worker(std::exchange(entry->second, worker), {"a new process registered on its node"});
  }

  Config config_;
  NodeAllocator allocator_;
  std::map<NodeId, WorkerId> workers_;
  Timer round_timer_{get_world().get_clock()};
  Discovery discovery_;
  FailureDetector detector_;
  Hosts::Subscription subscription_;
};

std::unique_ptr<Engine> make_engine(World& /*world*/, FileSystem& file_system, JobListener& listener,
                                    const Settings& settings) {
  const Config config = get_config_table().bind(settings);
  if (config.retry_policy == RetryPolicy::task)
    return std::make_unique<SpoolingCoordinator>(file_system, listener, config);
  return std::make_unique<PipelinedCoordinator>(file_system, listener, config);
}

}  // namespace
}  // namespace trino

EngineType make_trino_engine() {
  return {{.name = "trino",
           .summary = "Trino 434 to 484. A failure aborts the query, retries it, or retries one task.",
           .parameters = trino::get_config_table().parameters(),
           .check_settings = trino::check_config,
           .make_default_strategy = {}},
          trino::make_engine};
}

}  // namespace faultline
