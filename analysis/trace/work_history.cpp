#include "analysis/trace/work_history.hpp"

#include <ranges>

namespace faultline {
namespace {

/// The relative tolerance for amounts of work.
constexpr Fraction negligible_work = 1e-7;

/// One flow's uninterrupted compute, on all of its nodes.
struct ComputeSegment {
  WorkUnit unit;
  Span span;
  std::vector<std::pair<NodeId, double>> cores_by_node{};
  double cores = 0;
  Seconds redone_until = span.from;
  Seconds kept_until = span.to;
  std::vector<std::pair<Span, std::size_t>> discarded{};  ///< with an index into discards_
};

struct SegmentSlice {
  Span span;
  double cores;
  ComputeSegment* segment;
};

/// The shortest time prefix of some slices that holds an amount of work. Add slices in order of start.
class WorkPrefix {
 public:
  explicit WorkPrefix(Work amount) : amount_(amount) {}

  bool is_complete() const { return accumulated_ >= amount_ * (1 - negligible_work); }
  bool can_include(Seconds start) const { return !is_complete() || start < latest_; }
  void add_compute(SegmentSlice slice) {
    if (slice.span.is_empty()) return;
    if (!is_complete()) latest_ = slices_.empty() ? slice.span.to : std::max(latest_, slice.span.to);
    accumulated_ += to_work(slice.span.get_length()) * slice.cores;
    slices_.push_back(slice);
  }

  /// The slices, truncated at the time when the amount is reached.
  std::vector<SegmentSlice> take_slices() {
    if (slices_.empty()) return {};
    Span range{std::ranges::min(slices_ | std::views::transform([](auto& item) { return item.span.from; })),
               latest_};
    for (int step = 0; step < 50 && accumulated_ > amount_ * (1 + negligible_work); ++step) {
      const Seconds middle = (range.from + range.to) / 2;
      (get_work_until(middle) < amount_ ? range.from : range.to) = middle;
    }
    for (SegmentSlice& slice : slices_) slice.span.to = std::min(slice.span.to, range.to);
    std::erase_if(slices_, [](const SegmentSlice& slice) { return slice.span.get_length() < 1e-6_s; });
    return std::move(slices_);
  }

 private:
  Work get_work_until(Seconds time) const {
    Work total;
    for (const SegmentSlice& slice : slices_)
      total += to_work(slice.span.clip_to({slice.span.from, time}).get_length()) * slice.cores;
    return total;
  }

  Work amount_;
  Work accumulated_;
  Seconds latest_;
  std::vector<SegmentSlice> slices_;
};

/// Reverses time, so that the latest work becomes a prefix.
Span reverse_span(Span span) { return {-span.to, -span.from}; }

class WorkTracer {
 public:
  explicit WorkTracer(const EventLog& log) {
    for (std::size_t entry_index = 0; entry_index < log.entries.size(); ++entry_index) {
      const auto& [time, event] = log.entries[entry_index];
      // Work may be metered after it is accounted, at the same instant.
      if (traced_count_ < discards_.size() && time > discards_.back().time) trace_discards();
      if (const auto* computed = std::get_if<event::WorkComputed>(&event)) {
        add_compute(*computed, time);
      } else if (const auto* accounted = std::get_if<event::WorkAccounted>(&event)) {
        if (accounted->outcome != WorkOutcome::useful && accounted->usage.work.is_positive())
          discards_.push_back({entry_index, time, *accounted});
      } else if (const auto* resubmission = std::get_if<event::JobResubmitted>(&event)) {
        resubmitted_[resubmission->job] = time;
      }
    }
    trace_discards();
  }

  WorkHistory build_history() {
    WorkHistory history;
    for (auto& [scope, members] : scopes_) {
      std::ranges::stable_sort(members, {},
                               [&](std::size_t segment) { return segments_[segment].span.from; });
    }
    for (const Discard& discard : discards_) {
      if (classify_discard(discard) != WorkCategory::lost) continue;
      if (const std::optional<ReworkInterval> rework = trace_rework(discard))
        history.reworks[discard.entry_index] = *rework;
    }
    for (const ComputeSegment& segment : segments_) {
      const auto add_intervals = [&](WorkCategory category, Span span) {
        if (span.is_empty()) return;
        for (const auto& [node, cores] : segment.cores_by_node)
          history.intervals.push_back({segment.unit.job, node, category, span, cores});
      };
      add_intervals(WorkCategory::redone,
                    {segment.span.from, std::min(segment.redone_until, segment.kept_until)});
      add_intervals(WorkCategory::useful, {segment.redone_until, segment.kept_until});
      for (const auto& [span, discard] : segment.discarded)
        add_intervals(classify_discard(discards_[discard]), span);
    }
    return history;
  }

 private:
  struct Discard {
    std::size_t entry_index;
    Seconds time;
    event::WorkAccounted accounted;
  };
  /// A work unit, or a whole job.
  using WorkScope = std::pair<JobId, std::optional<WorkUnit>>;

  void add_compute(const event::WorkComputed& computed, Seconds time) {
    const Span span{computed.since, time};
    if (span.is_empty()) return;
    if (segments_.empty() || segments_.back().span != span || segments_.back().unit != computed.unit) {
      for (const WorkScope& scope :
           {WorkScope{computed.unit.job, computed.unit}, WorkScope{computed.unit.job, {}}}) {
        scopes_[scope].push_back(segments_.size());
      }
      segments_.push_back({computed.unit, span});
    }
    const double cores = to_core_time(computed.work) / span.get_length();
    segments_.back().cores_by_node.emplace_back(computed.node, cores);
    segments_.back().cores += cores;
  }

  void trace_discards() {
    for (; traced_count_ < discards_.size(); ++traced_count_) {
      const event::WorkAccounted& accounted = discards_[traced_count_].accounted;
      WorkPrefix latest{accounted.usage.work};
      for (const std::size_t member : std::views::reverse(scopes_[{accounted.job, accounted.unit}])) {
        ComputeSegment& segment = segments_[member];
        if (!latest.can_include(-segment.span.to)) break;
        if (accounted.node && segment.cores_by_node.front().first != *accounted.node) continue;
        latest.add_compute({reverse_span({segment.span.from, segment.kept_until}), segment.cores, &segment});
      }
      for (const SegmentSlice& slice : latest.take_slices())
        slice.segment->kept_until =
            slice.segment->discarded.emplace_back(reverse_span(slice.span), traced_count_).first.from;
    }
  }

  WorkCategory classify_discard(const Discard& discard) const {
    if (discard.accounted.outcome == WorkOutcome::speculative) return WorkCategory::speculative;
    const auto resubmission = resubmitted_.find(discard.accounted.job);
    const bool is_recomputed = resubmission != resubmitted_.end() && resubmission->second >= discard.time;
    return discard.accounted.outcome == WorkOutcome::lost || is_recomputed ? WorkCategory::lost
                                                                           : WorkCategory::abandoned;
  }

  std::optional<ReworkInterval> trace_rework(const Discard& discard) {
    const std::vector<std::size_t>& members = scopes_[{discard.accounted.job, discard.accounted.unit}];
    WorkPrefix next{discard.accounted.usage.work};
    for (auto member = std::ranges::lower_bound(
             members, discard.time, {}, [&](std::size_t segment) { return segments_[segment].span.from; });
         member != members.end() && next.can_include(segments_[*member].span.from); ++member) {
      ComputeSegment& segment = segments_[*member];
      next.add_compute({{segment.redone_until, segment.span.to}, segment.cores, &segment});
    }
    bool is_kept = next.is_complete();
    std::optional<Span> covered;
    for (const SegmentSlice& slice : next.take_slices()) {
      slice.segment->redone_until = slice.span.to;
      is_kept &= slice.span.to <= slice.segment->kept_until;
      const Span before = covered.value_or(slice.span);
      covered = {std::min(before.from, slice.segment->span.from), std::max(before.to, slice.span.to)};
    }
    if (!covered) return std::nullopt;
    return ReworkInterval{covered->from, is_kept ? std::optional{covered->to} : std::nullopt};
  }

  std::vector<ComputeSegment> segments_;
  std::map<WorkScope, std::vector<std::size_t>> scopes_;
  std::vector<Discard> discards_;
  std::size_t traced_count_ = 0;
  std::map<JobId, Seconds> resubmitted_;  ///< the last resubmission
};

}  // namespace

WorkHistory trace_work(const EventLog& log) { return WorkTracer{log}.build_history(); }

}  // namespace faultline
