#include "models/hadoop/mapreduce/job_history.hpp"

#include <algorithm>
#include <utility>

namespace faultline::mapreduce {
namespace {

// The sizes of the records in Hadoop 1.2.1's history files, for a job with only the built-in counters.
constexpr Bytes header_size{500};
constexpr Bytes auxiliary_task_size{1700};
constexpr Bytes successful_attempt_size{2760};
constexpr Bytes unsuccessful_attempt_size{530};

}  // namespace

// By default the copy goes to the output directory, if the job has one.
bool has_user_history(const Config& config, const Cluster& cluster, const JobSpec& spec) {
  if (cluster.storage.kind != StorageKind::dfs) return false;
  if (config.history_location) return *config.history_location != "none";
  return std::ranges::any_of(
      spec.tasks.reduce.empty() ? spec.tasks.map : spec.tasks.reduce, [](const TaskSpec& task) {
        return task.output.is_positive() && task.step->destination != Destination::client;
      });
}

void JobHistory::write_records(const RunningJob& job) {
  const RunningJob::AttemptCounts& counts = job.get_attempt_counts();
  const Bytes size = header_size + auxiliary_task_size * counts.auxiliary +
                     successful_attempt_size * counts.successful +
                     unsuccessful_attempt_size * counts.unsuccessful;
  stream_.append(size - std::exchange(size_, size));
  if (job.get_job_state().get_state() == JobInProgress::State::ended) stream_.close();
}

}  // namespace faultline::mapreduce
