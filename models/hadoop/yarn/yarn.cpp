#include "models/hadoop/yarn/yarn.hpp"

#include "models/hadoop/mapreduce/job_client.hpp"
#include "models/hadoop/yarn/resource_manager.hpp"

namespace faultline {

EngineType make_yarn_engine() {
  return {{.name = "yarn",
           .summary = "Hadoop 3: MapReduce in containers, with an application master for each job",
           .parameters = yarn::get_config_table().parameters(),
           .check_settings = yarn::check_config,
           .make_default_strategy = {}},
          [](World& world, FileSystem& file_system, JobListener& listener, const Settings& settings) {
            return std::make_unique<mapreduce::JobClient>(
                world, file_system, listener,
                std::make_unique<yarn::ResourceManager>(world, file_system, yarn::read_config(settings)));
          }};
}

}  // namespace faultline
