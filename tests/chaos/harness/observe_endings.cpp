#include <algorithm>
#include <array>
#include <format>

#include "tests/chaos/harness/observers.hpp"
#include "tests/support/records.hpp"

namespace faultline::chaos {
namespace {

bool is_recurring(const Fault& fault) {
  if (const auto* host_fault = std::get_if<HostFault>(&fault)) return host_fault->timing.interval.has_value();
  const auto* error = std::get_if<TaskError>(&fault);
  return error == nullptr || error->timing.interval;
}

/// The state of a run when its jobs were reported stuck.
class FinalState {
 public:
  explicit FinalState(const RunObservation& observation)
      : observation_(observation),
        cluster_(observation.scenario->cluster),
        last_(observation.epochs.back()),
        recent_since_(observation.event_log.end / 2) {}

  bool is_unavailable(NodeId host) const {
    const HostCondition condition = last_.hosts[host].condition;
    return condition > HostCondition::degraded && condition != HostCondition::standby;
  }
  bool is_master_down() const { return is_unavailable(cluster_.get_master()); }
  bool has_unavailable_host() const {
    for (const NodeId host : last_.hosts.get_ids()) {
      if (is_unavailable(host)) return true;
    }
    return false;
  }
  bool has_partition() const { return !last_.partitioned_pairs.empty(); }
  bool has_permanent_fault() const {
    const auto is_permanent = [](const Fault& fault) {
      const auto* error = std::get_if<TaskError>(&fault);
      return error != nullptr && !error->timing.duration;
    };
    return has_unavailable_host() || std::ranges::any_of(observation_.scenario->faults, is_permanent) ||
           std::ranges::contains(last_.hosts, HostCondition::degraded, &HostState::condition);
  }
  bool has_no_reachable_worker() const {
    for (const NodeId node : cluster_.get_machines()) {
      if (last_.hosts[node].condition < HostCondition::hung &&
          !last_.partitioned_pairs.contains({node, cluster_.get_master()}))
        return false;
    }
    return true;
  }

  bool has_recent_progress() const {
    return std::ranges::any_of(
        observation_.intervals, [this](const RunObservation::ProgressInterval& interval) {
          return interval.until > recent_since_ && observation_.flows[interval.flow_index].unit;
        });
  }
  bool has_recent_recovery() const {
    const auto recoveries = get_events<event::RecoveryStarted>(observation_.event_log);
    return !recoveries.empty() && recoveries.back().time > recent_since_;
  }
  bool has_count(Counter counter) const {
    return std::ranges::count(get_events<event::CounterIncremented>(observation_.event_log), counter,
                              &event::CounterIncremented::counter) > 0;
  }
  bool has_blacklisting() const {
    return has_count(Counter::faulty_job_listings) || has_count(Counter::healthy_job_listings);
  }
  bool has_dropped_data() const { return !get_events<event::DataDropped>(observation_.event_log).empty(); }

  /// The configuration disables detection of an unresponsive worker, or of a dropped tuple.
  bool is_detection_disabled() const {
    if (!observation_.get_setting_or("topology.enable.message.timeouts", true)) return true;
    return std::ranges::any_of(observation_.get_strategy().settings.user_values, [](const auto& setting) {
      return setting.first.ends_with("detection.timeout") &&
             setting.second == Value{Seconds::make_unlimited()};
    });
  }
  /// The configuration excludes some nodes from scheduling.
  bool has_excluded_nodes() const {
    const bool checks_health = observation_.find_setting("mapred.healthChecker.script.path") ||
                               observation_.find_setting("yarn.nodemanager.health-checker.script.path");
    return observation_.find_setting("mapred.hosts.exclude") ||
           observation_.get_setting_or("hadoop.exclude.on.notice", false) ||
           (checks_health && has_permanent_fault());
  }
  /// The engine's jobs cannot continue with fewer slots.
  bool requires_all_slots() const {
    const std::string& engine = observation_.get_strategy().engine;
    return engine == "mpi" || engine == "flink" ||
           observation_.get_strategy().settings.user_values.contains("spark.stage.kinds");
  }
  bool has_containerized_masters() const {
    return observation_.has_choice("yarn.master", "resource-manager");
  }

 private:
  const RunObservation& observation_;
  const Cluster& cluster_;
  const RunObservation::Epoch& last_;
  Seconds recent_since_;
};

/// A substring of a stuck cause, and the condition under which that cause is valid.
struct CauseCondition {
  std::string_view substring;
  bool (*is_satisfied)(const FinalState&);
};

/// The first match applies. A cause that matches no entry is invalid.
constexpr auto cause_conditions = std::to_array<CauseCondition>({
    {"resubmitted repeatedly", [](const FinalState& s) { return s.has_recent_recovery(); }},
    {"repeatedly: no replica",
     [](const FinalState& s) {
       return s.has_recent_recovery() && (s.has_unavailable_host() || s.has_count(Counter::lost_blocks));
     }},
    {"repeatedly: a checkpoint timed out", [](const FinalState& s) { return s.has_recent_recovery(); }},
    {"repeatedly: a transaction", [](const FinalState& s) { return s.has_recent_recovery(); }},
    {"repeatedly",
     [](const FinalState& s) {
       return s.has_recent_recovery() && (s.has_permanent_fault() || s.is_detection_disabled());
     }},
    {"master is partitioned", [](const FinalState& s) { return s.has_no_reachable_worker(); }},
    {"workers to start", [](const FinalState& s) { return s.has_unavailable_host(); }},
    {" is down", [](const FinalState& s) { return s.is_master_down(); }},
    // A starved job of the same chain may hold all the capacity for application masters.
    {"no application master",
     [](const FinalState& s) {
       return s.is_master_down() ||
              (s.has_containerized_masters() && (s.has_unavailable_host() || s.has_blacklisting()));
     }},
    {" is left to take",
     [](const FinalState& s) { return s.has_no_reachable_worker() || s.has_excluded_nodes(); }},
    {"has not blacklisted", [](const FinalState& s) { return s.has_blacklisting(); }},
    {"waiting for containers", [](const FinalState& s) { return s.has_containerized_masters(); }},
    {"waiting for free",
     [](const FinalState& s) {
       return s.has_no_reachable_worker() || (s.requires_all_slots() && s.has_unavailable_host());
     }},
    {"waiting for the s", [](const FinalState& s) { return s.has_unavailable_host(); }},
    {"waiting to be deployed",
     [](const FinalState& s) { return s.has_unavailable_host() || s.is_detection_disabled(); }},
    {"unresponsive worker",
     [](const FinalState& s) { return s.has_unavailable_host() || s.is_detection_disabled(); }},
    {"waiting for slots", [](const FinalState& s) { return s.has_no_reachable_worker(); }},
    {"waiting for Nimbus", [](const FinalState& s) { return s.is_master_down(); }},
    {"cannot reach each other", [](const FinalState& s) { return s.has_partition(); }},
    {"never time out", [](const FinalState& s) { return s.is_detection_disabled(); }},
    {"time out in full queues", [](const FinalState& s) { return s.has_recent_progress(); }},
    {"too slow", [](const FinalState& s) { return s.has_recent_progress(); }},
    {"too few maps succeeded", [](const FinalState& s) { return s.has_dropped_data(); }},
    {"still running", [](const FinalState& s) { return s.has_recent_progress() && s.has_permanent_fault(); }},
});

bool is_valid_cause(std::string_view cause, const FinalState& state) {
  const auto* match = std::ranges::find_if(
      cause_conditions, [&](const CauseCondition& candidate) { return cause.contains(candidate.substring); });
  return match != cause_conditions.end() && match->is_satisfied(state);
}

bool is_waiting_for_slots(std::string_view cause) {
  constexpr std::array substrings{"waiting for free", "tasks are waiting", "no application master",
                                  "no slots became free"};
  return std::ranges::any_of(substrings, [&](const char* candidate) { return cause.contains(candidate); });
}

}  // namespace

InvariantViolation check_job_ends(const RunObservation& observation) {
  auto job_ends = get_events<event::JobEnded>(observation.event_log);
  for (const JobId job : observation.scenario->workload.jobs.get_ids()) {
    const auto end_count = std::ranges::count(job_ends, job, &event::JobEnded::job);
    if (end_count != 1) return std::format("job {} ended {} times", to_index(job), end_count);
  }
  for (const auto& ended : job_ends) {
    if (ended.cause.empty() != (ended.outcome == JobOutcome::succeeded))
      return std::format("job {} ended with the cause '{}'", to_index(ended.job), ended.cause);
  }
  if (std::ranges::any_of(observation.scenario->faults, is_recurring)) return std::nullopt;

  std::erase_if(job_ends, [](const event::JobEnded& ended) { return ended.outcome != JobOutcome::stuck; });
  const FinalState state{observation};
  const auto has_valid_cause = [&](const event::JobEnded& ended) {
    return is_valid_cause(ended.cause, state);
  };
  // A job that is stuck for a valid cause may hold the slots that others wait for.
  const bool slots_are_held = std::ranges::any_of(job_ends, has_valid_cause);
  for (const auto& ended : job_ends) {
    if (!has_valid_cause(ended) && !(slots_are_held && is_waiting_for_slots(ended.cause)))
      return std::format("faults had stopped, and job {} was stuck for no true cause: {}",
                         to_index(ended.job), ended.cause);
  }
  return std::nullopt;
}

}  // namespace faultline::chaos
