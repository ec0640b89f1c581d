#pragma once

#include <string>
#include <vector>

#include "analysis/api/call_context.hpp"

// All of Session's calls to analysis/report and analysis/export.
namespace faultline {

std::string render_outcome(WorkerPool& workers, const StudyOutcome& outcome, ReportFormat format);
/// Writes the report files that are derived from the runs in `directory`.
void write_reports(WorkerPool& workers, const std::string& directory, const Study& study,
                   const StudyResults& results);
/// The output of `check`.
std::string render_summary(const Study& study);
/// Simulates the run again, and writes its trace if requested.
std::string render_explanation(WorkerPool& workers, const ScenarioFile& file, const ExplainOptions& options);
std::string render_fit(const fit::LogFit& log_fit, const std::string& path, ReportFormat format);

/// An error for each failed run, with the command that reproduces it, and one for the unfinished shards.
std::vector<Diagnostic> describe_missing_runs(const Study& study, const StudyResults& results);
/// Also warns of unreliable confidence intervals.
std::vector<Diagnostic> describe_reliability(const Study& study, const StudyResults& results);

}  // namespace faultline
