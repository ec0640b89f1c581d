#include "analysis/trace/incidents.hpp"

#include <deque>
#include <format>
#include <map>
#include <ranges>
#include <set>

#include "analysis/trace/capacity_timeline.hpp"
#include "analysis/trace/host_faults.hpp"
#include "analysis/trace/incident_builder.hpp"
#include "analysis/trace/labels.hpp"
#include "sim/kernel/work_accounts.hpp"

namespace faultline {
namespace {

/// Scans an event log and assigns each event to the incident that caused it.
class IncidentFinder {
 public:
  explicit IncidentFinder(const AnalyzedRun& run) : run_(run) {}

  std::vector<Incident> process_log() {
    auto stall = run_.stalls.begin();
    const auto assign_stalls = [&](Seconds end) {
      for (; stall != run_.stalls.end() && stall->span.from < end; ++stall) {
        if (current_ != nullptr) current_->add_stall(*stall);
      }
    };
    for (entry_index_ = 0; entry_index_ < run_.event_log.entries.size(); ++entry_index_) {
      now_ = run_.event_log.entries[entry_index_].time;
      assign_stalls(now_);
      std::visit([this](const auto& event) { this->handle_event(event); },
                 run_.event_log.entries[entry_index_].event);
    }
    assign_stalls(Seconds::make_unlimited());
    const auto build_incident = [&](const auto& builder) {
      return builder.build_incident(scenario_.cluster);
    };
    return {std::from_range, builders_ | std::views::transform(build_incident)};
  }

 private:
  IncidentBuilder& open_incident(IncidentBuilder::Trigger trigger, std::string verb) {
    current_ = &builders_.emplace_back(now_, trigger, std::move(verb));
    return *current_;
  }

  bool is_resolved(const IncidentBuilder& builder) const {
    const auto is_healthy = [&](NodeId host) {
      return conditions_[host] == HostCondition::up && !undetected_.contains(host);
    };
    return !builder.has_trigger(FaultKind::disk) && !builder.get_hosts().empty() &&
           std::ranges::all_of(builder.get_hosts(), is_healthy) &&
           builder.is_recovered_by(now_ - quiet_period);
  }

  /// The most recently active incident. An event long after it is resolved opens a new one.
  IncidentBuilder& get_current_incident() {
    if (current_ == nullptr || (now_ - last_event_time_ > quiet_period && is_resolved(*current_)))
      open_incident({}, "Failure without a new fault");
    last_event_time_ = now_;
    return *current_;
  }

  IncidentBuilder& get_host_incident(NodeId host) {
    if (const auto found = by_host_.find(host); found != by_host_.end()) {
      current_ = found->second;
      last_event_time_ = now_;
    }
    return get_current_incident();
  }

  const std::string& get_rule_text(Rule rule) {
    auto [found, is_new] = rules_.try_emplace({rule.description, rule.key});
    if (is_new) found->second = describe_rule(run_, rule);
    return found->second;
  }

  std::string format_job_name(JobId job) const {
    const auto& jobs = scenario_.workload.jobs;
    return jobs.size() == 1 ? "The job" : "Job " + jobs[job].name;
  }

  void handle_event(const event::FaultInjected& fault) {
    last_event_time_ = now_;
    const bool is_attempt_fault = fault.kind == FaultKind::flaky || fault.kind == FaultKind::task_error;
    if (is_attempt_fault && current_ != nullptr && current_->has_trigger(fault.kind)) {
      current_->add_occurrence();
    } else if (fault.kind == FaultKind::task_error) {
      open_incident(fault.kind, std::format("A task {}", get_fault_verb(fault.kind)));
    } else {
      std::string verb{get_fault_verb(fault.kind)};
      // No host changes its condition, so only the count of the other hosts is known.
      if (fault.kind == FaultKind::disk && fault.host_count > 1)
        verb += std::format(", as did {} more", fault.host_count - 1);
      open_incident(fault.kind, std::move(verb));
    }
    if (fault.kind != FaultKind::task_error) current_->add_host(fault.host);
    if (is_attempt_fault) return;
    by_host_[fault.host] = last_fault_ = current_;
  }

  void add_recovery_note(NodeId host, HostCondition previous, HostCondition condition) {
    // Replacing a node stops its worker, even if the fault continues.
    const bool was_stopped = condition == HostCondition::standby && previous < HostCondition::standby;
    if (by_host_.contains(host) && previous != HostCondition::up)
      by_host_[host]->add_note(now_, was_stopped ? "Its worker was stopped" : "The host recovered");
  }

  void handle_event(const event::HostChanged& change) {
    const auto [host, condition] = change;
    const HostCondition previous = std::exchange(conditions_[host], condition);
    const bool has_new_fault = last_fault_ != nullptr && last_fault_->get_time() == now_;
    if (condition == HostCondition::up && previous == HostCondition::standby) {
      if (current_ != nullptr) current_->add_note(now_, "A spare joined the cluster");
    } else if (condition == HostCondition::up || condition == HostCondition::standby) {
      add_recovery_note(host, previous, condition);
      last_event_time_ = now_;
    } else if (condition > previous || has_new_fault) {
      // Later hosts of a burst, and faults that predate the run, have no fault event of their own.
      const bool in_burst = last_fault_ != nullptr && is_down(condition) && now_.is_positive();
      IncidentBuilder& builder = has_new_fault || in_burst ? *last_fault_ : get_condition_incident(condition);
      builder.add_host(host);
      by_host_[host] = &builder;
      if (is_down(condition) && now_.is_positive() && scenario_.cluster.is_machine(host))
        undetected_.insert(host);
    }
    if (condition == HostCondition::up && previous <= HostCondition::hung) undetected_.erase(host);
    if (condition != HostCondition::up) add_lost_capacity(fault_intervals_[started_interval_count_++]);
  }

  void add_lost_capacity(const HostFaultInterval& interval) {
    const auto incident = by_host_.find(interval.host);
    if (incident != by_host_.end() && is_down(interval.condition) &&
        scenario_.cluster.is_machine(interval.host))
      incident->second->add_lost_capacity(capacity_.get_shortage_end(interval.span.to),
                                          capacity_.get_machine_share(interval.span));
  }

  IncidentBuilder& get_condition_incident(HostCondition condition) {
    if (current_ != nullptr && current_->get_time() == now_ && current_->has_trigger(condition))
      return *current_;
    return open_incident(condition, std::format("{} {}", now_.is_positive() ? "became" : "started the run",
                                                to_string(condition)));
  }

  void handle_event(const event::FaultDetected& detection) {
    detection_times_[detection.host] = now_;
    undetected_.erase(detection.host);
    get_host_incident(detection.host).add_note(now_, "Detected: " + get_rule_text(detection.rule));
  }

  void handle_event(const event::WorkerLost& lost) {
    const auto detection = detection_times_.find(lost.node);
    if (detection != detection_times_.end() && detection->second == now_) return;
    if (conditions_[lost.node] == HostCondition::up && detection == detection_times_.end()) {
      by_host_[lost.node] = &open_incident({}, "was removed from service");
      current_->add_host(lost.node);
    }
    get_host_incident(lost.node).add_note(now_, "Declared lost: " + get_rule_text(lost.rule));
  }

  void handle_event(const event::RuleApplied& applied) {
    get_current_incident().add_note(now_, "Detected: " + get_rule_text(applied.rule));
  }

  void handle_event(const event::RecoveryStarted& recovery) {
    recovering_[recovery.job] = &get_current_incident();
    current_->add_note(now_, "Recovery started: " + recovery.cause);
  }

  void handle_event(const event::DeploymentStarted& deploying) {
    has_deployments_ = true;
    if (const auto builder = recovering_.extract(deploying.job))
      builder.mapped()->add_note(now_, "Tasks were redeployed");
  }

  void handle_event(const event::WorkAccounted& accounted) {
    const auto rework = run_.work.reworks.find(entry_index_);
    const bool is_redone = rework != run_.work.reworks.end();
    if (accounted.outcome != WorkOutcome::lost && !is_redone) return;
    const bool has_own_fault = accounted.node && is_down(conditions_[*accounted.node]);
    (has_own_fault ? get_host_incident(*accounted.node) : get_current_incident())
        .add_lost_work(now_, accounted.usage, is_redone ? &rework->second : nullptr);
  }

  void handle_event(const event::CounterIncremented& counted) {
    const std::string_view sentence = describe_counter(counted.counter);
    // Stragglers also occur without faults.
    const bool is_routine =
        counted.counter == Counter::speculative_attempts && (current_ == nullptr || is_resolved(*current_));
    const bool is_reported_as_recovery = counted.counter == Counter::failed_attempts && has_deployments_;
    if (!sentence.empty() && !is_routine && !is_reported_as_recovery)
      get_current_incident().add_note(now_, std::string{sentence}, counted.increment);
  }

  void handle_event(const event::DataDropped& /*dropped*/) {
    get_current_incident().add_note(now_, "The job continued without a task's data");
  }

  void handle_event(const event::JobResubmitted& resubmitted) {
    get_current_incident().add_note(
        now_, format_job_name(resubmitted.job) + " failed and was scheduled for resubmission");
  }

  void handle_event(const event::JobEnded& ended) {
    if (ended.outcome != JobOutcome::failed) return;
    get_current_incident().add_note(now_, format_job_name(ended.job) + " failed: " + ended.cause);
    if (const ResourceUsage abandoned = accounts_[ended.job].abandoned; abandoned != ResourceUsage{})
      current_->add_lost_work(now_, abandoned, nullptr);
  }

  void handle_event(const event::BacklogCleared& caught_up) {
    if (current_ == nullptr) return;
    current_->add_note(
        now_, caught_up.duration.is_unlimited() ? "The backlog was not cleared" : "The backlog was cleared");
  }

  void handle_event(const auto& /*routine*/) {}

  /// Failure reports may take one or two heartbeats to arrive.
  static constexpr Seconds quiet_period = 60_s;

  const AnalyzedRun& run_;
  const Scenario& scenario_ = run_.get_scenario();
  IdVector<JobId, WorkAccount> accounts_ =
      compute_work_accounts(run_.event_log, scenario_.workload.jobs.size());
  std::vector<HostFaultInterval> fault_intervals_ = find_host_faults(run_.event_log);
  std::size_t started_interval_count_ = 0;
  CapacityTimeline capacity_{run_.event_log, scenario_, fault_intervals_};
  std::size_t entry_index_ = 0;
  Seconds now_;
  std::deque<IncidentBuilder> builders_;
  IncidentBuilder* current_ = nullptr;
  IncidentBuilder* last_fault_ = nullptr;
  Seconds last_event_time_;
  bool has_deployments_ = false;
  IdVector<NodeId, HostCondition> conditions_ =
      IdVector<NodeId, HostCondition>(scenario_.cluster.get_host_count());
  std::set<NodeId> undetected_;
  std::map<NodeId, IncidentBuilder*> by_host_;
  std::map<NodeId, Seconds> detection_times_;
  std::map<JobId, IncidentBuilder*> recovering_;
  std::map<std::pair<const char*, const char*>, std::string> rules_;
};

}  // namespace

std::vector<Incident> find_incidents(const AnalyzedRun& run) { return IncidentFinder{run}.process_log(); }

}  // namespace faultline
