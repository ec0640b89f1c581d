#pragma once

#include <optional>
#include <string_view>

#include "analysis/api/call_context.hpp"
#include "analysis/storage/store.hpp"

namespace faultline {

/// Executes a call's runs and reports progress. With an output directory, it stores each run and skips stored
/// runs.
class StudyRunner {
 public:
  /// `purpose` is that of compute_study_identity().
  StudyRunner(CallContext& context, const Study& study, const StudyOptions& options,
              std::string_view purpose = {});
  StudyRunner(const StudyRunner&) = delete;
  StudyRunner& operator=(const StudyRunner&) = delete;

  StudyResults run_points(std::span<const Point> points, RunRange runs);
  /// Executes the study's runs, and adds runs until the scenario's `precision` is met or, if the scenario
  /// sets no run count, until the confidence intervals are reliable.
  StudyResults run_to_precision(Study& study);
  /// Stores the study's current points and run range.
  void update_manifest(const Study& study) {
    if (store_) store_->update_manifest(study);
  }
  /// Sets the diagnostics of `outcome`, and writes the reports from all stored runs, even if its study
  /// requests fewer.
  void finish_outcome(StudyOutcome& outcome);

 private:
  CallContext& context_;
  const StudyOptions& options_;
  std::optional<ResultStore> store_;
  std::size_t completed_runs_ = 0;
  RunCache cache_;
};

}  // namespace faultline
