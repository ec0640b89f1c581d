// The JobTracker's writes to HDFS, and its stall while one of them waits for a DataNode.

#include <memory>

#include "models/hadoop/mapreduce/job_tracker.hpp"

namespace faultline::mapreduce {
namespace {

constexpr const char* history_key = "hadoop.job.history.user.location";

}  // namespace

// The thread that initializes a job does not hold the lock, so this delays only that job.
void JobTracker::copy_job_configuration(HadoopJobId id) {
  TrackedJob& submission = submissions.at(id);
  if (has_user_history(config_, world_.cluster(), submission.spec)) {
    submission.configuration_copy = std::make_unique<LogStream>(context_.file_system, get_node());
    submission.configuration_copy->close();
    if (submission.configuration_copy->is_blocked()) {
      submission.configuration_copy->set_unblock_callback([this, id] { schedule_start(id); });
      return;
    }
  }
  schedule_start(id);
}

void JobTracker::open_history(HadoopJobId id) {
  TrackedJob& submission = submissions.at(id);
  if (has_user_history(config_, world_.cluster(), submission.spec))
    submission.history = std::make_shared<JobHistory>(context_.file_system, get_node());
}

void JobTracker::write_history(HadoopJobId id) {
  TrackedJob& submission = submissions.at(id);
  if (!submission.history || is_stalled()) return;
  submission.history->write_records(*submission.job);
  LogStream& stream = submission.history->get_stream();
  if (!stream.is_blocked()) return;
  world_.record_event(
      event::RuleApplied{{"the JobTracker was blocked while it wrote a job's history", history_key}});
  blocked_history_ = submission.history;
  stream.set_unblock_callback([this, start = world_.now()] { end_stall(world_.now() - start); });
}

// The expiry thread has waited for the lock for less time than the heartbeats, so the JVM resumes it first.
void JobTracker::end_stall(Seconds duration) {
  blocked_history_.reset();
  revisit_jobs();
  for (const WorkerId id : trackers_.list_registered_trackers()) {
    if (duration <= config_.expiry || !is_running()) {
      get_worker(trackers_[id].node).handle_reconnect();
      trackers_.schedule_heartbeat(id, world_.now());
      continue;
    }
    if (trackers_.is_in_contact(id)) world_.increment_counter(Counter::false_expiries);
    trackers_.get_detector().expire_worker(
        id, {"the JobTracker was blocked for longer than the expiry interval", history_key});
  }
  handle_job_changes();
}

}  // namespace faultline::mapreduce
