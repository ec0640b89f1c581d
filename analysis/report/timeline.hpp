#pragma once

#include <span>

#include "analysis/report/charts.hpp"
#include "analysis/trace/analyzed_run.hpp"

namespace faultline {

/// A chart of nodes by time, from the start until `end`. The panels' outcomes are left empty.
Timeline draw_timeline(std::span<const AnalyzedRun> runs, Seconds end);

/// A chart of a stream's visible lag over the same interval.
LineChart draw_lags(std::span<const AnalyzedRun> runs, Seconds end);

}  // namespace faultline
