#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/import/draft.hpp"

namespace faultline::import {

enum class SparkStageId : int {};
enum class SparkJobId : int {};

struct SparkTask {
  Seconds duration;
  Seconds fetch_wait;  ///< the part of `duration` in which it was blocked on shuffle data
  Seconds fetch_time;  ///< a lower bound on the time with requests in flight; zero before Spark 3.4
};

struct SparkStage {
  std::string name;
  std::size_t tasks = 0;
  std::vector<SparkStageId> parents;
  int last_rdd = -1;  ///< identifies this stage in a later job, where it has a new id
  bool writes_shuffle = false;
  std::map<int, SparkTask> times;  ///< of each partition's first success
  Bytes input;
  Bytes shuffled;
  Bytes written;
  Bytes result;
};

struct SparkJob {
  std::optional<Seconds> submit;
  std::optional<Seconds> end;
  std::vector<SparkStageId> stages;
  std::optional<bool> succeeded;
};

/// The data retained from an event log: a few numbers per task.
struct SparkLog {
  std::map<SparkStageId, SparkStage> stages;
  std::map<SparkJobId, SparkJob> jobs;
  std::vector<Setting> properties;
  ClusterSize size;
  std::map<std::string, std::size_t> task_ends;  ///< by reason
  Seconds task_time;
  Seconds unsuccessful_time;
  bool has_ended = false;
  bool lacks_parents = false;
};

SparkLog read_spark_log(std::span<const std::string> parts);

}  // namespace faultline::import
