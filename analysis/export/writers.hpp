#pragma once

#include <span>
#include <string>
#include "analysis/experiment/study.hpp"
#include "analysis/report/report.hpp"
#include "analysis/trace/analyzed_run.hpp"

namespace faultline {

/// For a terminal. A blank line separates sections. Charts are omitted.
std::string to_text(const Report& report);
/// GitHub Flavored Markdown. Charts are omitted, since the tables hold their values.
std::string to_markdown(const Report& report);
/// A self-contained HTML page.
std::string to_html(const Report& report);

std::string format_runs_csv(const Study& study, const StudyResults& results);
std::string format_summary_csv(const Study& study, const StudyResults& results);

/// The prefix of every trace file.
inline constexpr std::string_view trace_prefix = R"({"displayTimeUnit":"ms","traceEvents":[)";

/// The Chrome trace format, which Perfetto opens: a process for each strategy, and in it tracks for the
/// incidents, each job's waits and each node's work.
std::string format_chrome_trace(std::span<const AnalyzedRun> runs);

}  // namespace faultline
