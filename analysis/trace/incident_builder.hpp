#pragma once

#include <array>
#include <format>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "analysis/trace/incidents.hpp"
#include "analysis/trace/labels.hpp"
#include "sim/core/format.hpp"
#include "sim/core/text.hpp"

namespace faultline {

/// Accumulates the events of one incident. Repeated events are merged into one note.
class IncidentBuilder {
 public:
  /// A fault occurrence, a host condition without one, or neither.
  using Trigger = std::variant<std::monostate, FaultKind, HostCondition>;

  IncidentBuilder(Seconds time, Trigger trigger, std::string verb)
      : time_(time), trigger_(trigger), verb_(std::move(verb)) {}

  Seconds get_time() const { return time_; }
  bool has_trigger(Trigger trigger) const { return trigger_ == trigger; }
  const std::set<NodeId>& get_hosts() const { return hosts_; }
  /// Whether the lost work had been recomputed, and all stalls had ended, before `time`.
  bool is_recovered_by(Seconds time) const { return rework_end_ < time && stall_end_ < time; }

  void add_host(NodeId host) { hosts_.insert(host); }
  void add_occurrence() { ++occurrence_count_; }
  /// `sentence` has no final period.
  void add_note(Seconds time, const std::string& sentence, int count = 1) {
    auto found = std::ranges::find(notes_, sentence, &Note::sentence);
    if (found == notes_.end()) found = notes_.insert(found, {sentence, {time, time}});
    found->span.to = time;
    found->count += count;
  }
  // Consecutive losses are summed into one note.
  void add_lost_work(Seconds time, ResourceUsage usage, const ReworkInterval* rework) {
    if (notes_.empty() || notes_.back().sentence) notes_.push_back({{}, {time, time}});
    notes_.back().span.to = time;
    notes_.back().lost += usage;
    if (rework == nullptr) return;
    notes_.back().rework_start = std::min(notes_.back().rework_start, rework->start);
    rework_end_ = std::max(rework_end_, rework->end.value_or(Seconds::make_unlimited()));
  }
  void add_stall(const StallInterval& stall) {
    waits_.at(to_index(stall.phase)) += stall.span.get_length();
    stall_end_ = std::max(stall_end_, stall.span.to);
  }
  /// The down time of an affected host cost the jobs `core_time`, until `end`.
  void add_lost_capacity(Seconds end, Work core_time) {
    if (!core_time.is_positive()) return;
    lost_capacity_ += core_time;
    capacity_lost_until_ = std::max(capacity_lost_until_, end);
  }

  Incident build_incident(const Cluster& cluster) const {
    const std::vector<NodeId> hosts(hosts_.begin(), hosts_.end());
    Incident incident{time_, hosts.empty() ? verb_ : format_hosts(cluster, hosts) + ' ' + verb_, {}, {}, {}};
    for (const Note& note : notes_) {
      incident.steps.push_back({note.span.from, format_note(note)});
      incident.lost += note.lost.work;
    }
    for (const Seconds wait : waits_) incident.stall_time += wait;
    add_recovery_steps(incident);
    incident.hosts = hosts;
    incident.lost_capacity = lost_capacity_;
    if (lost_capacity_ >= to_work(1_s))
      incident.steps.push_back({capacity_lost_until_,
                                std::format("Capacity lost to down time: {}.", format_work(lost_capacity_))});
    std::ranges::stable_sort(incident.steps, {}, &Incident::Step::time);
    incident.title += occurrence_count_ > 1 ? std::format(", {} times.", occurrence_count_) : ".";
    if (std::holds_alternative<FaultKind>(trigger_) && !has_trigger(FaultKind::slow) &&
        !incident.lost.is_positive())
      incident.title += " No compute was lost.";
    return incident;
  }

 private:
  struct Note {
    std::optional<std::string> sentence;  ///< unset for lost work
    Span span;
    int count = 0;
    ResourceUsage lost{};
    Seconds rework_start = Seconds::make_unlimited();
  };
  std::string format_note(const Note& note) const {
    const std::string last = note.span.is_empty() ? "" : "+" + format_duration(note.span.to - time_);
    if (note.sentence) {
      if (note.count == 1) return *note.sentence + '.';
      return std::format("{}; {} times{}.", *note.sentence, note.count,
                         last.empty() ? "" : ", the last at " + last);
    }
    const auto [work, bytes] = note.lost;
    return std::format("Lost work{}: {}{}{}.", last.empty() ? "" : " until " + last,
                       work.is_positive() ? format_work(work) + " of compute" : "",
                       work.is_positive() && bytes.is_positive() ? " and " : "",
                       bytes.is_positive() ? format_size(bytes) + " of transfers" : "");
  }
  void add_recovery_steps(Incident& incident) const {
    std::map<Seconds, std::string> sentences;
    for (const Note& note : notes_) {
      if (!note.rework_start.is_unlimited()) sentences[note.rework_start] = "Recomputation started. ";
    }
    if (!sentences.empty() && !rework_end_.is_unlimited())
      sentences[rework_end_] = "Recomputation completed. ";
    std::string waits;
    for (std::size_t wait = 0; wait < waits_.size(); ++wait) {
      if (waits_.at(wait) < 0.001_s) continue;
      waits += std::format("{}{} {}", waits.empty() ? "" : ", ", format_duration(waits_.at(wait)),
                           to_string(static_cast<RecoveryPhase>(wait)));
    }
    if (incident.stall_time >= 1_s) sentences[stall_end_] += std::format("Total stall time: {}. ", waits);
    for (const auto& [time, sentence] : sentences)
      incident.steps.push_back({time, std::string{trim_text(sentence)}});
  }

  Seconds time_;
  Trigger trigger_;
  std::string verb_;
  int occurrence_count_ = 1;
  std::set<NodeId> hosts_;
  std::vector<Note> notes_;
  Seconds rework_end_;  ///< unlimited unless all lost work was recomputed
  std::array<Seconds, recovery_phase_count> waits_{};
  Seconds stall_end_;
  Work lost_capacity_;
  Seconds capacity_lost_until_;
};

}  // namespace faultline
