#pragma once

#include <span>
#include <string>

#include "analysis/experiment/tune.hpp"
#include "analysis/statistics/log_fit.hpp"

namespace faultline {

/// The `--json` output of `run` if the study has no axes, else of `sweep`.
std::string format_json_report(const Study& study, const StudyResults& results);
/// The output of `tune --json`.
std::string format_json_report(const Study& study, const StudyResults& results,
                               std::span<const TuningResult> searches);

namespace fit {
std::string format_fit_json(const LogFit& fit);
}  // namespace fit

}  // namespace faultline
