#include "models/simulate.hpp"

#include <algorithm>
#include <stdexcept>

#include "models/flink/flink.hpp"
#include "models/hadoop/mapreduce/mapreduce.hpp"
#include "models/hadoop/yarn/yarn.hpp"
#include "models/mpi/mpi.hpp"
#include "models/olap/olap.hpp"
#include "models/runtime/job_submitter.hpp"
#include "models/spark/spark.hpp"
#include "models/storage/file_system.hpp"
#include "models/storm/storm.hpp"
#include "models/trino/trino.hpp"
#include "sim/world/world.hpp"

namespace faultline {

EngineRegistry::EngineRegistry(std::span<const EngineType> custom_engines) {
  Contents contents{{make_mapreduce_engine(), make_yarn_engine(), make_flink_engine(), make_olap_engine(),
                     make_mpi_engine(), make_spark_engine(), make_trino_engine(), make_storm_engine()}};
  contents.types.append_range(custom_engines);
  for (const EngineType& type : contents.types) {
    if (std::ranges::contains(contents.schemas, type.schema.name, &EngineSchema::name))
      throw std::invalid_argument{"two engines are named " + std::string{type.schema.name}};
    contents.schemas.push_back(type.schema);
  }
  contents_ = std::make_shared<const Contents>(std::move(contents));
}

EngineRegistry::EngineRegistry() {
  static const EngineRegistry built_in{std::span<const EngineType>{}};
  contents_ = built_in.contents_;
}

EventLog EngineRegistry::simulate_run(ResourceSolver& solver, const Scenario& scenario,
                                      const Strategy& strategy, RunId run, FaultSelection faults) const {
  World world(solver, scenario, run, faults);
  return simulate_in_world(world, scenario, strategy);
}

EventLog EngineRegistry::simulate_in_world(World& world, const Scenario& scenario,
                                           const Strategy& strategy) const {
  const EngineType& type = *std::ranges::find(contents_->types, strategy.engine,
                                              [](const EngineType& engine) { return engine.schema.name; });
  FileSystem file_system(world);
  JobSubmitter submitter(world, strategy.resubmit);
  const std::unique_ptr<Engine> engine = type.make(world, file_system, submitter, strategy.settings);
  submitter.start(*engine);
  world.run();
  submitter.end_stuck_jobs(scenario.horizon);
  engine->shut_down();
  return world.take_event_log();
}

}  // namespace faultline
