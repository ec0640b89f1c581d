#include "analysis/api/study_runner.hpp"

#include <format>
#include <system_error>

#include "analysis/api/rendering.hpp"
#include "analysis/experiment/confidence.hpp"
#include "analysis/experiment/goal.hpp"
#include "analysis/experiment/precision.hpp"

namespace faultline {

StudyRunner::StudyRunner(CallContext& context, const Study& study, const StudyOptions& options,
                         std::string_view purpose)
    : context_(context),
      options_(options),
      cache_({.on_run_finished =
                  [this](Fingerprint cell, RunId run, const RunReport& report) {
                    if (store_) store_->append_run(cell, run, report);
                  },
              .on_progress =
                  [this](std::size_t completed, std::size_t total) {
                    ++completed_runs_;
                    if (const auto& callback = context_.options.on_progress)
                      callback({completed_runs_, completed_runs_ + total - completed});
                  }}) {
  if (!options.output_directory) return;
  store_.emplace(*options.output_directory, study, compute_study_identity(study, purpose), options.shard);
  context_.add_warnings(store_->load_runs(cache_));
}

StudyResults StudyRunner::run_points(std::span<const Point> points, RunRange runs) {
  try {
    cache_.simulate_missing_runs(context_.workers, points, runs, options_.shard);
  } catch (const std::system_error&) {
    if (store_)
      context_.add_warning("the runs stored so far are kept, and the same command resumes after them");
    throw;
  }
  if (store_) store_->sync();
  return cache_.collect_results(points, runs, options_.shard.count);
}

StudyResults StudyRunner::run_to_precision(Study& study) {
  const Goal goal = make_goal(study.base);
  const Field& primary = goal.get_primary_field(study.base.scenario);
  for (;;) {
    StudyResults results = run_points(study.points, study.runs);
    if (results.missing_runs > 0) return results;
    int run_count = study.runs.count;
    if (study.base.precision) {
      run_count = get_precision_run_count(study, results, primary, *study.base.precision);
      if (run_count < study.runs.count ||
          (run_count == study.runs.count && run_count >= max_precision_runs)) {
        context_.add_warning(std::format(
            "stopped at {} runs, where {} may be less precise than requested; use --runs for more",
            study.runs.count, primary.name));
        return results;
      }
    } else if (study.base.has_default_runs && options_.shard.count == 1) {  // shards need a fixed count
      run_count = get_default_run_count(study, results, primary);
    }
    if (run_count == study.runs.count) return results;
    study.set_runs({study.runs.first, run_count});
    update_manifest(study);
  }
}

void StudyRunner::finish_outcome(StudyOutcome& outcome) {
  outcome.diagnostics = describe_reliability(outcome.study, outcome.results);
  if (!store_ || !options_.output_directory) return;
  const Manifest& stored = store_->get_manifest();
  try {
    if (stored.runs.count == outcome.study.runs.count) {
      write_reports(context_.workers, *options_.output_directory, outcome.study, outcome.results);
      return;
    }
    Study full_study = outcome.study;
    full_study.set_runs(stored.runs);
    full_study.command = stored.command;
    write_reports(context_.workers, *options_.output_directory, full_study,
                  cache_.collect_results(full_study.points, full_study.runs, stored.shards));
  } catch (const std::system_error& error) {
    outcome.diagnostics.push_back(make_error(DiagnosticCode::io_error, error.what()));
  } catch (const WorkerError& error) {
    outcome.diagnostics.push_back(make_error(DiagnosticCode::worker_unavailable, error.what()));
  } catch (const ChildError& error) {  // the replay of a run for its timeline failed
    outcome.diagnostics.push_back(make_error(DiagnosticCode::internal_error, error.what()));
  }
}

}  // namespace faultline
