#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/import/draft.hpp"

namespace faultline::import {

enum class HadoopPhase : std::uint8_t { map, reduce, other };
enum class HadoopOutcome : std::uint8_t { succeeded, failed, killed };

/// Parses an outcome name of Rumen or the job history.
HadoopOutcome parse_outcome(std::string_view name);

struct HadoopAttempt {
  HadoopPhase phase = HadoopPhase::map;
  HadoopOutcome outcome = HadoopOutcome::succeeded;
  std::string task;
  std::string host;  ///< "/rack/host", or the host alone
  Seconds assigned;  ///< by the master; zero if unknown
  Seconds start;
  Seconds shuffle_end;  ///< reduces only; zero if unknown
  Seconds finish;
  Bytes read;
  Bytes emitted;  ///< a map's output, or a reduce's fetched bytes
  Bytes written;
};

struct HadoopJob {
  std::string id;
  HadoopOutcome outcome = HadoopOutcome::failed;
  Seconds submit;
  Seconds launch;
  Seconds finish;
  std::size_t maps = 0;
  std::size_t reduces = 0;
  std::vector<HadoopAttempt> attempts{};
};

/// Converts the jobs of one file to draft jobs, one at a time.
class HadoopJobImporter {
 public:
  HadoopJobImporter(std::string path, ScenarioDraft& draft) : path_(std::move(path)), draft_(draft) {}

  void add_job(const HadoopJob& job);
  /// Adds the inferred cluster size and settings. `properties` is the jobs' configuration, if known.
  void finish_import(const std::vector<Setting>& properties);

 private:
  void record_attempt(const HadoopAttempt& attempt);
  int estimate_slots(HadoopPhase phase, const std::vector<Setting>& properties) const;

  std::string path_;
  ScenarioDraft& draft_;
  std::size_t job_count_ = 0;
  std::size_t unsuccessful_count_ = 0;
  std::size_t skipped_count_ = 0;
  std::array<std::size_t, 2> tasks_{};     ///< by HadoopPhase
  std::array<std::size_t, 3> attempts_{};  ///< by HadoopOutcome
  std::map<std::string, std::array<ConcurrencyCounter, 2>> hosts_;
  std::set<std::string> racks_;
  std::vector<Seconds> setup_times_;
  std::vector<Seconds> launch_times_;
  std::vector<Seconds> makespans_;
};

}  // namespace faultline::import
