#pragma once

#include <algorithm>
#include <cstdint>
#include <format>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/core/input_error.hpp"
#include "sim/scenario/workload.hpp"

namespace faultline::import {

/// One key of a real system's configuration.
struct Setting {
  std::string key;
  std::string value;
  std::string source;  ///< the file's path
};

/// The system that a setting belongs to. Hadoop's keys configure two engines and the storage.
enum class SourceSystem : std::uint8_t { spark, trino, hadoop, flink, storm };

struct EngineConfig {
  std::string engine;
  std::vector<Setting> settings{};
};

struct ClusterSize {
  int nodes = 0;
  int racks = 1;
  int cores = 0;  ///< zero if unknown
};

struct DraftJob : Job {
  /// By stage, the part of the mean task time that the source engine charges separately, as its
  /// `copy.overhead`. It is subtracted when the scenario is written, so that no engine pays it twice.
  std::map<StageId, Seconds> copy_times{};
};

/// The mean CPU time per task for copying a stage's stored exchanges, at the default `copy.overhead`.
struct CopyTime {
  Seconds read;
  Seconds write;
};

/// `stores_client_result`: the output for the client is a stored exchange too.
IdVector<StageId, CopyTime> compute_copy_times(const Job& job, bool stores_client_result = false);
/// Returns `job` with all of compute_copy_times() as its `copy_times`.
DraftJob attach_copy_times(Job job, bool stores_client_result = false);

/// The data collected from the input files, from which the scenario is written.
struct ScenarioDraft {
  std::string name;
  std::string description;
  /// Submission times are Unix times. Each stage lists a sample of task times, which its other tasks reuse.
  std::vector<DraftJob> jobs;
  std::optional<std::string> swim_trace;
  bool is_stream = false;     ///< a placeholder workload: no input format describes a stream
  ClusterSize observed_size;  ///< the maximum over all logs
  std::optional<ClusterSize> topology;
  std::optional<std::string> platform;
  ClusterSize size;  ///< as written, with whole racks
  /// Settings that logs record or imply. Later ones override earlier ones, and `configured` overrides all.
  std::map<SourceSystem, std::vector<Setting>> logged;
  std::map<SourceSystem, std::vector<Setting>> configured;
  /// The settings that match an engine or storage key. Nothing else is written, since files contain
  /// passwords.
  std::vector<EngineConfig> engines;
  std::vector<Setting> storage;
  std::vector<std::string> faults;  ///< entries, as JSON
  std::vector<Diagnostic> notes;

  /// `path` is empty for a note on the whole scenario.
  template <class... Args>
  Diagnostic& add_note(const std::string& path, std::format_string<Args...> text, Args&&... args) {
    Diagnostic& note = notes.emplace_back();
    if (!path.empty()) note.location = SourceLocation::make_in_file(path);
    note.message =
        format_diagnostic_message(note.location, {}, std::format(text, std::forward<Args>(args)...));
    return note;
  }
  void add_skipped_key_note(const Setting& setting, std::string_view cause);
  void observe_size(ClusterSize observed);
};

/// Formats `draft` as readable JSON. Its jobs must be sorted by submission time, starting at 0.
std::string format_scenario(const ScenarioDraft& draft, bool lists_all_tasks);

template <class... Args>
[[noreturn]] void reject_file(const std::string& path, std::format_string<Args...> cause, Args&&... args) {
  throw InputError{SourceLocation::make_in_file(path), std::format(cause, std::forward<Args>(args)...)};
}

/// The successful tasks of a stage. make_stage() extrapolates from them if `tasks` is larger.
struct StageSample {
  std::vector<Seconds> times;
  Bytes input;
  Bytes output;

  Stage make_stage(std::string name, std::size_t tasks) const;
};

/// Returns the path by which a scenario saved at `output_path` refers to `file`: absolute if that is unset.
std::string resolve_input_path(const std::string& file, const std::optional<std::string>& output_path);

/// Throws InputError if `instant`, parsed as Unix milliseconds, is evidently in Unix seconds.
void require_milliseconds(Seconds instant, const std::string& path);

/// Computes the maximum number of overlapping intervals.
class ConcurrencyCounter {
 public:
  void add(Seconds start, Seconds end) {
    if (end > start) steps_.insert(steps_.end(), {{start, 1}, {end, -1}});
  }
  int get_peak() const {
    std::vector<std::pair<Seconds, int>> steps = steps_;
    std::ranges::sort(steps);
    int current = 0;
    int peak = 0;
    for (const auto& [time, step] : steps) peak = std::max(peak, current += step);
    return peak;
  }

 private:
  std::vector<std::pair<Seconds, int>> steps_;
};

}  // namespace faultline::import
