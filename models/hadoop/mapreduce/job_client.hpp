#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "models/hadoop/mapreduce/master.hpp"
#include "models/runtime/engine.hpp"
#include "sim/world/tasks.hpp"

namespace faultline::mapreduce {

/// Runs each workload job as a chain of Hadoop jobs, each submitted once its inputs are written.
class JobClient final : public Engine {
 public:
  JobClient(World& world, FileSystem& file_system, JobListener& listener, std::unique_ptr<Master> master);

  void submit(JobId job) override;
  std::string why_stuck(JobId job) const override { return describe_stall(job).cause; }
  Stall describe_stall(JobId job) const override;
  void shut_down() override;

 private:
  /// The state of one workload job. Its input survives a failure; the rest is reset.
  struct Chain {
    JobChain plan;
    IdVector<StageId, std::vector<TaskSize>> sizes{};
    IdVector<StageId, std::vector<File>> inputs{};
    std::shared_ptr<task::NodeQuota> host_quota{};
    int start_count = 0;
    IdVector<StepId, std::vector<File>> outputs{};
    IdVector<RoundId, int> pending_inputs{};  ///< number of unfinished dependencies
    std::map<RoundId, HadoopJobId> running{};
    ResourceUsage usage{};
  };

  std::vector<TaskSpec> make_tasks(JobId job, StepId step) const;
  void submit_round(JobId job, RoundId round);
  void handle_round_end(JobId job, RoundId round, JobResult result);
  void abandon_job(JobId job);

  World& world_;
  FileSystem& file_system_;
  JobListener& listener_;
  std::map<JobId, Chain> chains_;
  std::unique_ptr<Master> master_;
};

}  // namespace faultline::mapreduce
