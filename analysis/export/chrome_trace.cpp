#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/export/writers.hpp"
#include "analysis/trace/host_faults.hpp"
#include "analysis/trace/incidents.hpp"
#include "analysis/trace/labels.hpp"

namespace faultline {
namespace {

using TraceJson = nlohmann::ordered_json;

std::int64_t to_microseconds(Seconds time) { return std::llround(time.value() * 1e6); }

/// Writes one strategy's events as one process of the trace.
class TraceWriter {
 public:
  TraceWriter(std::string& text, const AnalyzedRun& run, int id) : text_(text), run_(run), id_(id) {
    write_event({{"ph", "M"}, {"name", "process_name"}, {"args", {{"name", run.strategy->name}}}});
    add_incidents();
    add_events();
    for (const auto& [job, phase, span] : run.stalls) add_slice(std::nullopt, to_string(phase), span, job);
    for (const auto& [host, condition, span] : find_host_faults(run.event_log))
      add_slice(host, to_string(condition), span, {});
    for (const auto& [job, node, category, span, cores] : run.work.intervals)
      add_slice(node, to_string(category), span, job, cores);
    write_slices();
  }

 private:
  struct TraceSlice {
    std::string_view name;
    Span span;
    std::optional<JobId> job;
    double cores;
  };

  void write_event(TraceJson event) {
    event["pid"] = id_;
    text_ += text_.ends_with('[') ? "\n" : ",\n";
    text_ += event.dump(-1, ' ', false, TraceJson::error_handler_t::replace);
  }

  int add_track(const std::string& name) {
    const int id = ++track_count_;
    write_event({{"ph", "M"}, {"name", "thread_name"}, {"tid", id}, {"args", {{"name", name}}}});
    write_event({{"ph", "M"}, {"name", "thread_sort_index"}, {"tid", id}, {"args", {{"sort_index", id}}}});
    return id;
  }

  void write_instant(int track, std::string_view name, Seconds time) {
    write_event({{"ph", "i"}, {"s", "t"}, {"name", name}, {"tid", track}, {"ts", to_microseconds(time)}});
  }

  void add_incidents() {
    const int track = add_track("incidents");
    for (const Incident& incident : find_incidents(run_)) {
      write_instant(track, incident.title, incident.time);
      for (const auto& [time, sentence] : incident.steps) write_instant(track, sentence, time);
    }
  }

  void add_events() {
    const int track = add_track("checkpoints");
    for (const auto& [time, event] : run_.event_log.entries) {
      if (const auto* counted = std::get_if<event::CounterIncremented>(&event)) {
        if (counted->counter == Counter::checkpoints) write_instant(track, "checkpoint", time);
      } else if (const auto* pause = std::get_if<event::WorkPaused>(&event)) {
        add_slice(std::nullopt, "paused for a checkpoint", {pause->since, time}, pause->job, pause->cores);
      } else if (const auto* transfer = std::get_if<event::DataTransferred>(&event)) {
        add_slice(transfer->node, "data transfer", {transfer->since, time}, transfer->job);
      } else if (const auto* lags = std::get_if<event::LagSampled>(&event)) {
        const TraceJson args{{"processing", lags->processing.value()}, {"visible", lags->visible.value()}};
        write_event({{"ph", "C"}, {"name", "lag in seconds"}, {"ts", to_microseconds(time)}, {"args", args}});
      }
    }
  }

  /// If `host` is unset, the slice goes on the jobs' track.
  void add_slice(std::optional<NodeId> host, std::string_view name, Span span, std::optional<JobId> job,
                 double cores = 0) {
    if (to_microseconds(span.to) > to_microseconds(span.from))
      slices_[host].push_back({name, span, job, cores});
  }

  // Slices on one track must not overlap, so a node gets one track per concurrent activity.
  void write_slices() {
    for (auto& [host, slices] : slices_) {
      const std::string track_name = host ? scenario_.cluster.get_host_name(*host) : "recovery phases";
      std::ranges::stable_sort(slices, {}, [](const TraceSlice& slice) { return slice.span.from; });
      std::vector<std::pair<int, std::int64_t>> tracks;  // each with the end of its last slice
      for (const auto& [name, span, job, cores] : slices) {
        const std::int64_t start = to_microseconds(span.from);
        auto track = std::ranges::find_if(tracks, [&](const auto& entry) { return entry.second <= start; });
        if (track == tracks.end()) track = tracks.insert(track, {add_track(track_name), 0});
        track->second = to_microseconds(span.to);
        TraceJson event{{"ph", "X"}, {"name", name}, {"tid", track->first}, {"ts", start}};
        event["dur"] = track->second - start;
        if (job) event["args"]["job"] = scenario_.workload.jobs[*job].name;
        if (cores > 0) event["args"]["cores"] = cores;
        write_event(std::move(event));
      }
    }
  }

  std::string& text_;
  const AnalyzedRun& run_;
  const Scenario& scenario_ = run_.get_scenario();
  int id_;
  int track_count_ = 0;
  std::map<std::optional<NodeId>, std::vector<TraceSlice>> slices_;
};

}  // namespace

std::string format_chrome_trace(std::span<const AnalyzedRun> runs) {
  std::string text{trace_prefix};
  int process_id = 0;
  for (const AnalyzedRun& run : runs) const TraceWriter writer{text, run, ++process_id};
  return text + "\n]}\n";
}

}  // namespace faultline
