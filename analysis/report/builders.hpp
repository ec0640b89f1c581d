#pragma once

#include <functional>
#include <span>
#include "analysis/experiment/study.hpp"
#include "analysis/experiment/tune.hpp"
#include "analysis/report/report.hpp"

namespace faultline {

class WorkerPool;

/// "100 nodes in 4 racks, 1 job".
std::string describe_scale(const Scenario& scenario);

/// The full report on a study, with charts. Simulates two of the runs again.
Report build_report(const Study& study, const StudyResults& results, WorkerPool& workers);

// A summary is the short report that a command prints.

/// Of `run` if the study has no axes, else of `sweep`.
Report build_summary(const Study& study, const StudyResults& results);
Report build_tune_summary(const Study& study, const StudyResults& results,
                          std::span<const TuningResult> searches);
Report build_break_even_summary(const Study& study, const StudyResults& results);

/// Receives the headings, then each row. These tables can be too large to hold as cells.
using RowCallback = std::function<void(const CellRow&)>;

/// A row for each outcome of each run, with its weight, and a column for each metric.
void for_each_run_row(const Study& study, const StudyResults& results, const RowCallback& add_row);
/// A row for each metric and share of each strategy at each point.
void for_each_summary_row(const Study& study, const StudyResults& results, const RowCallback& add_row);

}  // namespace faultline
