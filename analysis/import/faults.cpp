#include <format>

#include "analysis/import/inputs.hpp"
#include "analysis/import/json.hpp"
#include "analysis/report/fit_report.hpp"
#include "analysis/statistics/log_fit.hpp"
#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"

namespace faultline::import {
namespace {

std::string format_option(std::string_view key, const Value& value) {
  if (const auto* time = std::get_if<Seconds>(&value)) return format_exact(time->value()) + "s";
  if (const auto* flag = std::get_if<bool>(&value)) return std::format("{}", *flag);
  if (const auto* choice = std::get_if<Choice>(&value))
    return std::string{
        find_parameter(logs::get_options_table().parameters(), key)->choices[to_index(*choice)]};
  return std::get<std::string>(value);
}

std::string format_replay_entry(const std::string& path, const logs::FailureLog& log, const Settings& options,
                                int fleet) {
  std::string entry = std::format(R"({{"trace": {}, "fleet": {})", quote_json(path), fleet);
  for (const auto& [key, value] : options.user_values)
    entry += std::format(R"(, "{}": {})", key, quote_json(format_option(key, value)));
  if (!log.has_repairs())
    entry += std::format(R"(, "duration": "{}")", format_duration_literal(fit::default_repair_time));
  return entry + '}';
}

}  // namespace

logs::FailureLog load_failure_log(const std::string& path, const FailureLogOptions& options) {
  logs::FailureLog log = logs::read_failure_log(path, logs::get_options_table().bind(options.settings));
  if (options.fleet && *options.fleet < log.get_min_fleet_size())
    reject_file(path, "--fleet {} is less than the {} servers in the log", *options.fleet,
                log.get_min_fleet_size());
  return log;
}

FitResult fit_failure_log(const std::string& path, const FailureLogOptions& options) {
  const logs::FailureLog log = load_failure_log(path, options);
  FitResult result{fit::fit_log(log, options.fleet), {}};
  std::vector<std::string> notes = log.warnings;
  if (!log.columns.empty()) notes.insert(notes.begin(), "reading " + log.columns);
  if (!result.fit.has_enough_data()) {
    // The notes may explain why rows are missing.
    reject_file(path,
                "too little data to fit a distribution: {} in {}; {} at distinct times are required. Replay "
                "the log with {{\"trace\": FILE}}, or use a preset from faultline fit --presets{}",
                format_count(result.fit.failures, "failure"), format_duration(result.fit.span),
                fit::min_sample_size + 1, notes.empty() ? "" : " (" + join_strings(notes, "; ") + ")");
  }
  for (const std::string& note : notes)
    result.notes.push_back({.message = note, .location = SourceLocation::make_in_file(path)});
  return result;
}

void import_failure_log(const std::string& path, const logs::FailureLog& log, const ImportOptions& options,
                        int node_count, ScenarioDraft& draft) {
  const int fleet = options.log.fleet.value_or(log.estimate_fleet_size(node_count));
  const fit::LogFit fit = fit::fit_log(log, fleet);
  const bool replays = options.replay || log.is_availability || !fit.has_enough_data();
  draft.faults.push_back(replays ? format_replay_entry(resolve_input_path(path, options.output_path), log,
                                                       options.log.settings, fleet)
                                 : fit::format_fault_entry(fit));

  draft.add_note(path, "{} in {}, {}{}{}", format_count(fit.failures, "failure"), format_duration(fit.span),
                 replays ? "replayed" : "fitted", fit.has_enough_data() ? "" : " (too few to fit)",
                 log.columns.empty() ? "" : "; reading " + log.columns);
  for (const std::string& warning : log.warnings) draft.add_note(path, "{}", warning);
  const bool is_fleet_known = options.log.fleet || log.is_availability;
  draft.add_note(path, "each of {} fails every {} on average{}", format_count(fleet, "node"),
                 format_duration(fit.node->mtbf),
                 is_fleet_known ? "" : "; this fleet size is assumed, so use --fleet if it is larger");
  if (!log.has_repairs())
    draft.add_note(path, "has no repair times, so each outage is assumed to last {}",
                   format_duration(fit::default_repair_time));
}

}  // namespace faultline::import
