#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/experiment/run_cache.hpp"
#include "analysis/storage/files.hpp"
#include "analysis/storage/format.hpp"

namespace faultline {

/// A results directory that one process appends to. Other shards may append to it concurrently.
class ResultStore {
 public:
  /// Creates or reopens `directory`. Throws InputError if it holds the results of another study, or if
  /// another process or thread is running `shard`.
  ResultStore(std::string directory, const Study& study, Fingerprint identity, Shard shard);

  /// Adds the stored runs to `cache`. Returns a warning for each file with corrupt lines.
  std::vector<Diagnostic> load_runs(RunCache& cache) const;
  void append_run(Fingerprint cell, RunId run, const RunReport& report);
  /// Makes the appended runs durable against power loss. A killed process loses no runs either way.
  void sync() const { log_->sync(); }
  /// Stores the current points and runs of `study`.
  void update_manifest(const Study& study);
  /// As of the last update. It may have more runs than the study, and the command that requested them.
  const Manifest& get_manifest() const { return manifest_; }

 private:
  std::string directory_;
  Fingerprint identity_;
  Shard shard_;
  Manifest manifest_;
  std::optional<OutputFile> locks_;
  std::optional<OutputFile> log_;
  long last_sync_ = 0;
};

/// Equal for two studies only if they need the same runs at the same points. `purpose` distinguishes searches
/// over the same space.
Fingerprint compute_study_identity(const Study& study, std::string_view purpose = {});

struct StoredStudy {
  Study study;  ///< replay_run() repeats any run from a point's scenario
  StudyResults results;
  std::vector<Diagnostic> warnings;
};

/// Merges the shards in one or more `directories` of one study. `changes` may alter only the valuation and
/// the goal. Throws InputError.
StoredStudy load_study(std::span<const std::string> directories, const EngineRegistry& engines,
                       std::span<const Override> changes = {});

/// Copies the runs of the other directories into the first. `study` is their result from load_study().
void merge_directories(std::span<const std::string> directories, const Study& study);

}  // namespace faultline
