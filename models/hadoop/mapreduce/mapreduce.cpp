#include "models/hadoop/mapreduce/mapreduce.hpp"

#include "models/hadoop/mapreduce/job_client.hpp"
#include "models/hadoop/mapreduce/job_tracker.hpp"
#include "models/storage/file_system.hpp"

namespace faultline {

EngineType make_mapreduce_engine() {
  // Operators usually lower Hadoop's 10-minute expiry interval first; Google's bdutil set 1 minute.
  const auto make_default = [](const Scenario& scenario) {
    StrategyText strategy{"mapreduce",
                          {{"mapred.tasktracker.expiry.interval", "60s"},
                           {"mapreduce.tasktracker.outofband.heartbeat", "true"},
                           {"mapred.jobtracker.restart.recover", "true"}}};
    // With that interval, any wait for the history's DataNodes would expire every tracker.
    if (scenario.cluster.storage.kind == StorageKind::dfs)
      strategy.config.emplace_back("hadoop.job.history.user.location", "none");
    return strategy;
  };
  return {{.name = "mapreduce",
           .summary = "Hadoop 1: task output is materialized, and lost tasks are re-executed",
           .parameters = mapreduce::get_config_table().parameters(),
           .check_settings = mapreduce::check_config,
           .make_default_strategy = make_default},
          [](World& world, FileSystem& file_system, JobListener& listener, const Settings& settings) {
            file_system.set_release(HdfsRelease::hadoop_1);
            return std::make_unique<mapreduce::JobClient>(
                world, file_system, listener,
                std::make_unique<mapreduce::JobTracker>(world, file_system,
                                                        mapreduce::get_config_table().bind(settings)));
          }};
}

}  // namespace faultline
