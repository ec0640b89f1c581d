#include "analysis/trace/stalls.hpp"

#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <span>

#include "analysis/trace/event_view.hpp"
#include "analysis/trace/host_faults.hpp"

namespace faultline {
namespace {

/// Sorted and disjoint.
using Spans = std::vector<Span>;

/// Amortized constant time if spans are added in order of end time, as in an event log.
void add_span(Spans& spans, Span added) {
  if (added.is_empty()) return;
  for (; !spans.empty() && spans.back().to >= added.from; spans.pop_back())
    added = {std::min(added.from, spans.back().from), std::max(added.to, spans.back().to)};
  spans.push_back(added);
}

Spans merge_spans(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::to);
  Spans result;
  for (const Span span : spans) add_span(result, span);
  return result;
}

/// The elements of `spans` that overlap `window`.
std::span<const Span> find_overlapping_spans(const Spans& spans, Span window) {
  const auto first = std::ranges::upper_bound(spans, window.from, {}, &Span::to);
  return {first, std::ranges::lower_bound(first, spans.end(), window.to, {}, &Span::from)};
}

std::optional<Seconds> find_first_time_from(const std::vector<Seconds>& times, Seconds from) {
  const auto next = std::ranges::lower_bound(times, from);
  return next == times.end() ? std::nullopt : std::optional{*next};
}

/// Removes `windows` from `spans` and returns their intersection.
Spans extract_overlap(Spans& spans, const Spans& windows) {
  Spans common;
  Spans remainder;
  for (Span span : spans) {
    for (const Span window : find_overlapping_spans(windows, span)) {
      add_span(remainder, {span.from, window.from});
      common.push_back(span.clip_to(window));
      span.from = window.to;
    }
    add_span(remainder, span);
  }
  spans = std::move(remainder);
  return common;
}

/// Tracks the intervals in which a node's fault was undetected, or detected but the node not yet expired.
class DetectionTracker {
 public:
  Spans undetected;
  Spans not_expired;

  void handle_host_change(Seconds time, HostCondition condition) {
    const bool was_serving = std::exchange(condition_, condition) <= HostCondition::degraded;
    if (!is_down(condition)) {
      close_intervals(time);
      is_expired_ = false;
    } else if (was_serving && !is_expired_ &&
               (time.is_positive() || condition == HostCondition::partitioned)) {
      // The master knows of the nodes that are dead from the start.
      fault_time_ = time;
      detection_time_.reset();
    }
  }
  void handle_detection(Span since_fault) {
    add_span(undetected, since_fault);
    fault_time_.reset();
    detection_time_ = since_fault.to;
  }
  void handle_worker_loss(Seconds time) {
    close_intervals(time);
    detection_time_.reset();
    is_expired_ = true;
  }
  void handle_run_end(Seconds time) {
    if (is_down(condition_)) close_intervals(time);
  }

 private:
  void close_intervals(Seconds time) {
    if (fault_time_) add_span(undetected, {*fault_time_, time});
    fault_time_.reset();
    if (detection_time_) add_span(not_expired, {*detection_time_, time});
  }

  HostCondition condition_ = HostCondition::up;
  std::optional<Seconds> fault_time_;
  std::optional<Seconds> detection_time_;
  bool is_expired_ = false;
};

std::map<NodeId, DetectionTracker> track_detections(const EventLog& log, const Cluster& cluster) {
  std::map<NodeId, DetectionTracker> trackers;
  for (const auto& [time, event] : log.entries) {
    if (const auto* change = std::get_if<event::HostChanged>(&event)) {
      trackers[change->host].handle_host_change(time, change->condition);
    } else if (const auto* detection = std::get_if<event::FaultDetected>(&event)) {
      trackers[detection->host].handle_detection({detection->since, time});
    } else if (const auto* lost = std::get_if<event::WorkerLost>(&event)) {
      trackers[lost->node].handle_worker_loss(time);
    }
  }
  trackers.erase(trackers.lower_bound(cluster.get_master()), trackers.end());
  for (auto& [node, tracker] : trackers) tracker.handle_run_end(log.end);
  return trackers;
}

Spans find_outages(const EventLog& log, const Cluster& cluster) {
  std::vector<Span> spans;
  for (const auto& [host, condition, span] : find_host_faults(log)) {
    if (!cluster.is_machine(host) && is_down(condition)) spans.push_back(span);
  }
  return merge_spans(std::move(spans));
}

struct JobActivity {
  Span lifetime{};
  Spans busy;
  std::set<NodeId> faulted_nodes;  ///< on which the job has run
  std::vector<Seconds> recoveries;
  std::vector<Seconds> shortages;  ///< of slots
  std::vector<Seconds> deployments;

  /// The first start of work at or after `time`, else the job's end.
  Seconds find_resume_time(Seconds time) const {
    const auto next = std::ranges::upper_bound(busy, time, {}, &Span::to);
    return next == busy.end() ? lifetime.to : std::max(next->from, time);
  }
};

IdVector<JobId, JobActivity> collect_job_activity(const EventLog& log, std::size_t job_count,
                                                  const std::map<NodeId, DetectionTracker>& trackers) {
  IdVector<JobId, JobActivity> jobs(job_count);
  const auto add_work = [&](JobId job, NodeId node, Span span) {
    add_span(jobs[job].busy, span);
    if (job_count > 1 && trackers.contains(node)) jobs[job].faulted_nodes.insert(node);
  };
  for (const auto& [time, event] : log.entries) {
    if (const auto* computed = std::get_if<event::WorkComputed>(&event)) {
      add_work(computed->unit.job, computed->node, {computed->since, time});
    } else if (const auto* transfer = std::get_if<event::DataTransferred>(&event)) {
      add_work(transfer->job, transfer->node, {transfer->since, time});
    } else if (const auto* deploying = std::get_if<event::DeploymentStarted>(&event)) {
      jobs[deploying->job].deployments.push_back(time);
    } else if (const auto* shortage = std::get_if<event::SlotsUnavailable>(&event)) {
      jobs[shortage->job].shortages.push_back(time);
    } else if (const auto* recovery = std::get_if<event::RecoveryStarted>(&event)) {
      jobs[recovery->job].recoveries.push_back(time);
    } else if (const auto* submitted = std::get_if<event::JobSubmitted>(&event)) {
      jobs[submitted->job].lifetime.from = time;
    } else if (const auto* ended = std::get_if<event::JobEnded>(&event)) {
      jobs[ended->job].lifetime.to = time;
    }
  }
  // A single job may wait for any node. With several jobs, a fault affects those that have used the node.
  if (job_count == 1) jobs.front().faulted_nodes.insert_range(std::views::keys(trackers));
  return jobs;
}

void add_stalls(std::vector<StallInterval>& stalls, JobId id, const JobActivity& job, const Spans& outages,
                const std::map<NodeId, DetectionTracker>& trackers) {
  Spans inactive{job.lifetime};
  extract_overlap(inactive, job.busy);
  const auto attribute_stalls = [&](RecoveryPhase phase, const Spans& windows) {
    for (const Span span : extract_overlap(inactive, windows)) stalls.push_back({id, phase, span});
  };
  const auto merge_node_spans = [&](Spans DetectionTracker::* kind) {
    std::vector<Span> spans;
    for (const NodeId node : job.faulted_nodes)
      spans.append_range(find_overlapping_spans(trackers.at(node).*kind, job.lifetime));
    return merge_spans(std::move(spans));
  };
  std::vector<Span> back_offs;
  std::vector<Span> slot_waits;
  std::vector<Span> restores;
  for (const Seconds recovery : job.recoveries) {
    // If the engine records no deployments, recovery ends when work resumes.
    const Seconds deployed =
        find_first_time_from(job.deployments, recovery).value_or(job.find_resume_time(recovery));
    const Seconds ready =
        std::min(deployed, find_first_time_from(job.shortages, recovery).value_or(deployed));
    back_offs.push_back({recovery, ready});
    slot_waits.push_back({ready, deployed});
    restores.push_back({deployed, job.find_resume_time(deployed)});
  }
  // If several phases overlap, the first one listed here takes precedence.
  attribute_stalls(RecoveryPhase::outage, outages);
  attribute_stalls(RecoveryPhase::back_off, merge_spans(std::move(back_offs)));
  attribute_stalls(RecoveryPhase::slots, merge_spans(std::move(slot_waits)));
  attribute_stalls(RecoveryPhase::detection, merge_node_spans(&DetectionTracker::undetected));
  attribute_stalls(RecoveryPhase::restore, merge_spans(std::move(restores)));
  attribute_stalls(RecoveryPhase::detection, merge_node_spans(&DetectionTracker::not_expired));
}

}  // namespace

std::vector<StallInterval> find_stalls(const EventLog& log, const Scenario& scenario) {
  if (!log.affected_by_faults && select_events<event::RecoveryStarted>(log).empty()) return {};

  const std::map<NodeId, DetectionTracker> trackers = track_detections(log, scenario.cluster);
  const Spans outages = find_outages(log, scenario.cluster);
  const auto jobs = collect_job_activity(log, scenario.workload.jobs.size(), trackers);
  std::vector<StallInterval> stalls;
  for (const JobId job : jobs.get_ids()) add_stalls(stalls, job, jobs[job], outages, trackers);
  std::ranges::stable_sort(stalls, {}, [](const StallInterval& stall) { return stall.span.from; });
  return stalls;
}

}  // namespace faultline
