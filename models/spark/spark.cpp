#include "models/spark/spark.hpp"

#include <functional>
#include <utility>

#include "models/spark/dag_scheduler.hpp"
#include "models/spark/decommissioner.hpp"

namespace faultline {
namespace spark {
namespace {

/// One long-running application, whose jobs share its executors.
class Driver final : public task::TaskEngine {
 public:
  Driver(FileSystem& file_system, JobListener& listener, Config config)
      : TaskEngine(file_system, listener, config.network_timeout, "the driver was lost"),
        config_(std::move(config)),
        decommissioner_(application_, file_system) {
    executors_.start();
  }

 private:
  std::unique_ptr<Submission> start_job(task::TaskGraph& graph, SubmissionId submission) override {
    const JobId job = graph.get_dataflow().get_id();
    return std::make_unique<DagScheduler>(
        application_, scheduler_, graph, submission,
        [this, job](task::Outcome outcome) { finish_job(job, std::move(outcome)); });
  }

  Executors::Callbacks make_callbacks() {
    const auto on_added = [this] {
      decommissioner_.handle_executor_change(std::nullopt);
      scheduler_.schedule_offers();
    };
    const auto on_host_lost = [this](ExecutorId id) {
      if (config_.shuffle_service) outputs_.drop_outputs(id, true, outputs_.get_epoch());
    };
    return {.on_added = on_added,
            .on_removed = std::bind_front(&Driver::handle_executor_removal, this),
            .on_host_lost = on_host_lost,
            .on_resumed = [this](ExecutorId id) { scheduler_.handle_executor_resume(id); },
            .on_decommission = [this](ExecutorId id) { decommissioner_.start_decommission(id); }};
  }

  void resume_scheduling() override { scheduler_.schedule_offers(); }

  // With the shuffle service, a lost executor's output stays registered until a fetch of it fails.
  void handle_executor_removal(ExecutorId executor, LossAttribution attribution) {
    scheduler_.handle_executor_loss(executor, attribution);
    decommissioner_.handle_executor_change(executor);
    if (config_.shuffle_service) return;
    for (const auto& [job, submission] : get_running_jobs())
      static_cast<DagScheduler&>(*submission).requeue_lost_tasks(executor);
    outputs_.drop_outputs(executor, false, outputs_.get_epoch());
  }

  Config config_;
  Executors executors_{get_world(), config_, make_callbacks()};
  OutputTracker outputs_{executors_};
  Application application_{get_world(), config_, executors_, outputs_};
  Decommissioner decommissioner_;
  TaskScheduler scheduler_{application_, *this,
                           [this](ExecutorId id) { decommissioner_.handle_activity(id); }};
};

std::unique_ptr<Engine> make_engine(World& /*world*/, FileSystem& file_system, JobListener& listener,
                                    const Settings& settings) {
  return std::make_unique<Driver>(file_system, listener, get_config_table().bind(settings));
}

}  // namespace
}  // namespace spark

EngineType make_spark_engine() {
  return {{.name = "spark",
           .summary = "Apache Spark. Executors store shuffle output; lost output is recomputed from lineage.",
           .parameters = spark::get_config_table().parameters(),
           .check_settings = spark::check_config,
           .make_default_strategy = {}},
          spark::make_engine};
}

}  // namespace faultline
