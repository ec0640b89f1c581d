#pragma once

#include "models/hadoop/mapreduce/config.hpp"
#include "models/hadoop/mapreduce/running_job.hpp"
#include "models/storage/log_stream.hpp"

namespace faultline::mapreduce {

/// Whether the JobTracker copies the job's configuration and history to HDFS.
bool has_user_history(const Config& config, const Cluster& cluster, const JobSpec& spec);

/// The user's copy of one job's history file (JobHistory). The JobTracker writes it while it holds its lock.
class JobHistory {
 public:
  JobHistory(FileSystem& file_system, NodeId writer) : stream_(file_system, writer) {}

  /// Appends the records of the attempts that have ended since the last call, and closes the file if the job
  /// has ended. That may block the stream.
  void write_records(const RunningJob& job);
  LogStream& get_stream() { return stream_; }

 private:
  LogStream stream_;
  Bytes size_;
};

}  // namespace faultline::mapreduce
