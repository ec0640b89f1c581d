#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/pipeline/job_master.hpp"
#include "models/runtime/engine.hpp"
#include "models/scheduling/job_scheduler.hpp"
#include "sim/kernel/actor.hpp"

namespace faultline::pipeline {

/// The master of a pipelined engine. Queues jobs, allocates slots and owns one JobMaster per job.
class Coordinator final : public Engine, public Actor {
 public:
  using Factory = std::function<std::unique_ptr<JobMaster>(Coordinator&, Dataflow&)>;

  Coordinator(FileSystem& file_system, JobListener& listener, Rules rules, Factory factory);

  void submit(JobId job) override;
  std::string why_stuck(JobId job) const override { return describe_stall(job).cause; }
  Stall describe_stall(JobId job) const override {
    return is_running() ? jobs_.at(job)->describe_stall() : Stall{"the master is down"};
  }
  void shut_down() override;

  // Interface for JobMaster.
  const Rules& get_rules() const { return rules_; }
  WorkerRegistry& get_workers() { return workers_; }
  SubmissionId add_job(JobId job) { return scheduler_.add_job(job); }
  void enqueue_job(SubmissionId submission);
  void set_needs_slots(SubmissionId submission, bool needs_slots) {
    scheduler_.set_demand(submission, Demand::slots, needs_slots);
  }
  /// Destroys the job's JobMaster and reports `outcome` to the listener.
  void remove_job(SubmissionId submission, JobOutcome outcome, std::string cause);

 private:
  enum class Demand : std::uint8_t { admission, slots };

  void schedule_offer() {
    if (!offer_timer_.is_set()) offer_timer_.schedule_after(0_s, [this] { offer_slots(); });
  }
  void offer_slots();
  void handle_host_change(const HostState& before) override;
  void expire_master();

  FileSystem& file_system_;
  World& world_ = file_system_.get_world();
  JobListener& listener_;
  Rules rules_;
  Factory factory_;
  Timer offer_timer_{world_.get_clock()};
  Timer expiry_timer_{world_.get_clock()};
  std::optional<Seconds> fault_time_;  ///< of the master's last fault, until it is detected
  WorkerRegistry workers_{world_, rules_, [this] { schedule_offer(); }};
  /// A failed job's dataflow is retained for a resubmission.
  std::map<JobId, Dataflow> dataflows_;
  JobScheduler<JobId, Demand> scheduler_;
  std::vector<SubmissionId> newly_queued_;  ///< since the last offer_slots()
  std::map<JobId, std::unique_ptr<JobMaster>> jobs_;
};

}  // namespace faultline::pipeline
