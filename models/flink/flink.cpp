#include "models/flink/flink.hpp"

#include <algorithm>
#include <functional>

#include "models/flink/adaptive_scheduler.hpp"
#include "models/flink/batch_scheduler.hpp"
#include "models/flink/default_scheduler.hpp"
#include "models/pipeline/coordinator.hpp"

namespace faultline {
namespace flink {
namespace {

pipeline::Reasons make_reasons(const Config& config) {
  constexpr Rule silence{"its heartbeats timed out", "heartbeat.timeout"};
  const bool counts_refusals =
      config.rpc_failure_threshold >= 0 &&
      config.heartbeat_interval * config.rpc_failure_threshold < config.heartbeat_timeout;
  return {.silence = silence,
          .refusal = counts_refusals
                         ? Rule{"heartbeats to it were refused", "heartbeat.rpc-failure-threshold"}
                         : silence,
          .connection = {"a connection between workers timed out",
                         "taskmanager.network.netty.client.connectTimeoutSec"},
          .deployment = {"a deployment timed out", "pekko.ask.timeout"}};
}

pipeline::Rules make_rules(const Config& config, const World& world) {
  const Fraction phase = world.get_random().derive_stream("flink heartbeat").draw_fraction();
  const auto get_deadline = [&world, &config, phase](ConnectionResult result, auto /*previous*/) {
    return compute_heartbeat_deadline(config, phase, world.now(), result);
  };
  return {.slots_per_node = config.slots.value_or(world.cluster().node.cores),
          .start_up = config.startup_overhead,
          .deploy = config.deploy_overhead,
          .deploy_timeout = config.ask_timeout,
          .connection_timeout = config.connect_timeout,
          .connects_once = true,
          .resets_fail_tasks = true,
          .state_on_disk = config.is_rocksdb(),
          .detects_lost_output = false,
          .copy_time = config.shuffle_copy_time,
          .plan_options = config.has_blocking_exchanges() ? make_blocking_plan_options : nullptr,
          .deadline = get_deadline,
          .reasons = make_reasons(config)};
}

std::unique_ptr<streaming::StreamRuntime> make_stream_runtime(const Config& config, World& world) {
  if (!world.get_workload().stream) return nullptr;
  return std::make_unique<streaming::StreamRuntime>(
      world, streaming::ConnectorConfig{.restarts_at_latest = config.start_position == StartPosition::latest,
                                        .sink = config.get_sink(),
                                        .commit_time = config.commit_time,
                                        .transaction_timeout = config.transaction_timeout,
                                        .flush_interval = config.flush_interval});
}

class FlinkCluster final : public Engine {
 public:
  FlinkCluster(World& world, FileSystem& file_system, JobListener& listener, const Settings& settings)
      : config_(read_config(settings, world.get_workload())),
        leadership_(world, config_),
        stream_runtime_(make_stream_runtime(config_, world)),
        coordinator_(file_system, listener, make_rules(config_, world),
                     std::bind_front(&FlinkCluster::make_scheduler, this)) {}

  void submit(JobId job) override { coordinator_.submit(job); }
  std::string why_stuck(JobId job) const override { return coordinator_.why_stuck(job); }
  Stall describe_stall(JobId job) const override { return coordinator_.describe_stall(job); }
  void shut_down() override {
    coordinator_.shut_down();
    if (stream_runtime_) stream_runtime_->close();
  }

 private:
  std::unique_ptr<pipeline::JobMaster> make_scheduler(pipeline::Coordinator& coordinator,
                                                      pipeline::Dataflow& dataflow) {
    if (config_.has_blocking_exchanges())
      return std::make_unique<BatchScheduler>(coordinator, dataflow, config_, leadership_);
    const ClusterContext context{config_, leadership_, stream_runtime_.get()};
    if (config_.is_adaptive()) return std::make_unique<AdaptiveScheduler>(coordinator, dataflow, context);
    return std::make_unique<DefaultScheduler>(coordinator, dataflow, context);
  }

  Config config_;
  LeaderElection leadership_;
  std::unique_ptr<streaming::StreamRuntime> stream_runtime_;
  pipeline::Coordinator coordinator_;
};

}  // namespace

Seconds compute_heartbeat_deadline(const Config& config, Fraction phase, Seconds now,
                                   ConnectionResult result) {
  const Seconds last =
      PeriodicSchedule{config.heartbeat_interval * phase, config.heartbeat_interval}.get_last_tick(now);
  const Seconds timeout_deadline = last + config.heartbeat_timeout;
  if (result != ConnectionResult::refused || config.rpc_failure_threshold < 0) return timeout_deadline;
  return std::min(timeout_deadline, last + config.heartbeat_interval * config.rpc_failure_threshold);
}

}  // namespace flink

EngineType make_flink_engine() {
  return {
      {"flink", "Apache Flink: pipelined operators that roll back to their last checkpoint after a failure.",
       flink::get_config_table().parameters(), flink::check_settings, flink::make_default_strategy,
       /*supports_streams=*/true},
      [](World& world, FileSystem& file_system, JobListener& listener, const Settings& settings) {
        return std::make_unique<flink::FlinkCluster>(world, file_system, listener, settings);
      }};
}

}  // namespace faultline
