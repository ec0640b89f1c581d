#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "models/hadoop/mapreduce/running_job.hpp"
#include "models/runtime/engine.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::mapreduce {

/// Accepts Hadoop jobs from a client: a JobTracker, or YARN's ResourceManager.
class Master {
 public:
  using EndCallback = std::function<void(JobResult)>;
  virtual ~Master() = default;

  /// `on_end` is called from a timer, unless the job is cancelled first.
  virtual HadoopJobId submit(JobSpec spec, EndCallback on_end) = 0;
  /// Stops a job immediately and accounts its work as abandoned.
  virtual void cancel(HadoopJobId id) = 0;
  virtual Stall describe_stall(HadoopJobId id) const = 0;
};

/// A master's record of one job, kept until the client is notified of its end.
struct Submission {
  JobSpec spec;
  Master::EndCallback on_end;
  Timer timer;  ///< used by the master while the job runs, then to report its end
  std::unique_ptr<RunningJob> job{};
  std::optional<JobResult> result{};
};

/// A master with its job table. `Entry` extends Submission with the master's per-job state.
template <class Entry>
class MasterBase : public Master, protected Actor {
 public:
  void cancel(HadoopJobId id) override {
    world_.account_work(submissions.at(id).spec.owner, WorkOutcome::abandoned,
                        stop_job(id, WorkOutcome::abandoned).usage);
    take_submission(id);
  }

 protected:
  MasterBase(World& world, NodeId host) : Actor(world, host), world_(world) {}

  /// Stops all attempts of a started job and frees their slots.
  virtual void stop_attempts(HadoopJobId id, WorkOutcome outcome) = 0;

  virtual Entry take_submission(HadoopJobId id) { return std::move(submissions.extract(id).mapped()); }

  HadoopJobId add_submission(JobSpec spec, EndCallback on_end) {
    const auto id = static_cast<HadoopJobId>(submission_count_++);
    submissions.emplace(id, Entry{Submission{std::move(spec), std::move(on_end), Timer{world_.get_clock()}}});
    return id;
  }
  /// Accounts the job's work as lost, so that it next starts from scratch.
  void reset_job(HadoopJobId id) {
    JobSpec& spec = submissions.at(id).spec;
    world_.account_work(spec.owner, WorkOutcome::lost, stop_job(id, WorkOutcome::lost).usage);
    ++spec.start_count;
  }
  /// Ends the job with its own result, or with `failure` if that is set.
  void finish_job(HadoopJobId id, std::optional<std::string> failure = std::nullopt) {
    Entry& entry = submissions.at(id);
    entry.result = stop_job(id, failure ? WorkOutcome::abandoned : entry.job->get_kill_outcome());
    if (failure) entry.result->failure = std::move(failure);
    entry.timer.schedule_after(0_s, [this, id] {
      Entry finished = take_submission(id);
      finished.on_end(std::move(*finished.result));
    });
  }

  std::map<HadoopJobId, Entry> submissions;

 private:
  JobResult stop_job(HadoopJobId id, WorkOutcome outcome) {
    Entry& entry = submissions.at(id);
    entry.timer.cancel();
    if (!entry.job) return std::exchange(entry.result, std::nullopt).value_or(JobResult{});
    stop_attempts(id, outcome);
    return std::exchange(entry.job, nullptr)->take_result();
  }

  World& world_;
  std::size_t submission_count_ = 0;
};

}  // namespace faultline::mapreduce
