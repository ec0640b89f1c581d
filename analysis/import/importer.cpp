#include "analysis/import/importer.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <format>
#include <ranges>

#include "analysis/import/inputs.hpp"
#include "analysis/import/json.hpp"
#include "analysis/import/settings/settings.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/reader.hpp"
#include "sim/parser/strategy_reader.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::import {
namespace {

constexpr int placeholder_nodes = 10;
constexpr int placeholder_cores = 4;

Job make_placeholder_job() {
  const Bytes size = 1024_MiB * 20;
  Job job;
  const StageId map = job.stages.add(StageSample{{60_s}, size / 320, size / 320}.make_stage("map", 320));
  Stage reduce = StageSample{{120_s}, {}, size / 20}.make_stage("reduce", 20);
  reduce.from = {{.from = map}};
  reduce.blocking = true;
  job.stages.add(std::move(reduce));
  return job;
}

/// A node has at least as many cores as its worker is configured to use.
int get_configured_cores(const ScenarioDraft& draft) {
  constexpr std::string_view core_keys =
      "spark.executor.cores taskmanager.numberOfTaskSlots yarn.nodemanager.resource.cpu-vcores";
  double cores = 0;
  for (const Setting& setting : draft.configured | std::views::values | std::views::join) {
    if (is_in_word_list(setting.key, core_keys))
      cores = std::max(cores, parse_number(setting.value).value_or(0));
  }
  return cores > placeholder_cores ? static_cast<int>(std::min(cores, 1024.0)) : 0;
}

void validate_options(const ImportOptions& options, const std::vector<InputSource>& inputs) {
  using enum FileKind;
  const auto count_kind = [&](FileKind kind) { return std::ranges::count(inputs, kind, &InputSource::kind); };
  if (inputs.empty()) throw InputError{"no input file is given"};
  if (!options.jobs.empty() && count_kind(spark_log) + count_kind(rumen_trace) != 1)
    throw InputError{"--job requires exactly one Spark event log or Rumen trace"};
  const bool has_log_options =
      options.replay || options.log.fleet || !options.log.settings.user_values.empty();
  if (has_log_options && count_kind(failure_log) == 0)
    throw InputError{"--replay, --fleet and the column options require a failure log, and no input is one"};
  if (count_kind(swim_trace) > 1 || count_kind(platform) + count_kind(rumen_topology) > 1)
    throw InputError{"a scenario takes at most one SWIM trace, and at most one topology or platform"};
  if (options.nodes && count_kind(platform) > 0)
    throw InputError{"--nodes cannot be combined with a platform file, which defines the nodes"};
}

class Importer {
 public:
  Importer(const ImportOptions& options, EngineCatalog catalog) : options_(options), catalog_(catalog) {}

  ImportResult import_inputs(const std::vector<InputSource>& inputs) {
    for (const InputSource& input : inputs) read_input(input);
    set_name(inputs);
    finalize_workload();
    draft_.size = choose_size();
    const Scenario scenario = parse_draft();
    for (const auto& [path, log] : failure_logs_)
      import_failure_log(path, log, options_, scenario.cluster.get_node_count(), draft_);
    if (options_.preset)
      draft_.faults.push_back(std::format(R"({{"preset": {}}})", quote_json(*options_.preset)));
    if (draft_.faults.empty())
      draft_.add_note({}, "there are no faults; add a failure log or --preset (see faultline fit --presets)");
    map_settings(draft_, catalog_);
    set_spot_storage();
    add_comparisons(scenario);
    drop_rejected_keys();
    report_used_keys(draft_);
    return {format_scenario(draft_, options_.all_tasks), std::move(draft_.notes)};
  }

 private:
  void read_input(const InputSource& input) {
    using enum FileKind;
    using enum SourceSystem;
    const auto& [kind, paths] = input;
    const std::string& path = paths.front();
    if (kind == spark_log) import_spark_log(paths, options_.jobs, draft_);
    if (kind == trino_query) import_trino_query(path, draft_);
    if (kind == rumen_trace) import_rumen_trace(path, options_.jobs, draft_);
    if (kind == rumen_topology) import_rumen_topology(path, draft_);
    if (kind == job_history) import_job_history(path, draft_);
    if (kind == swim_trace) draft_.swim_trace = resolve_input_path(path, options_.output_path);
    if (kind == hadoop_xml) draft_.configured[hadoop].append_range(read_hadoop_xml(paths));
    if (kind == flink_yaml) {
      draft_.configured[flink].append_range(read_yaml(path, catalog_));
      draft_.logged[flink].append_range(infer_flink_settings(path, draft_.configured[flink]));
    }
    if (kind == storm_yaml) draft_.configured[storm].append_range(read_yaml(path, catalog_));
    if (kind == spark_defaults) draft_.configured[spark].append_range(read_properties(path));
    if (kind == trino_properties) import_trino_properties(path, draft_);
    if (kind == trino_log) import_trino_log(path, draft_);
    if (kind == platform) draft_.platform = resolve_input_path(path, options_.output_path);
    if (kind == failure_log) failure_logs_.emplace_back(path, load_failure_log(path, options_.log));
  }

  void set_name(const std::vector<InputSource>& inputs) {
    const auto get_file_name = [](const std::filesystem::path& path) { return path.filename().string(); };
    std::vector<std::string> names;
    names.reserve(inputs.size());
    for (const InputSource& input : inputs) names.push_back(get_file_name(input.paths.front()));
    const std::string file = get_file_name(options_.output_path.value_or(names.front()));
    draft_.name = file.substr(0, file.find('.', 1));
    constexpr std::size_t max_listed = 5;
    if (names.size() > max_listed)
      names = {names.front() + " and " + format_count(names.size() - 1, "other file")};
    draft_.description = std::format("Imported from {}.", join_strings(names, ", "));
  }

  void finalize_workload() {
    std::vector<DraftJob>& jobs = draft_.jobs;
    if (draft_.swim_trace && !jobs.empty())
      throw InputError{"a SWIM trace is a complete workload and cannot be combined with other jobs"};
    if (draft_.swim_trace) return;
    if (jobs.empty()) {
      draft_.description += " The workload is a placeholder.";
      draft_.is_stream = draft_.configured.contains(SourceSystem::storm) ||
                         std::ranges::any_of(options_.compare, [&](const std::string& name) {
                           const EngineSchema* engine = reading::find_engine(catalog_, name);
                           return engine != nullptr && !engine->supports_jobs;
                         });
      if (draft_.is_stream) {
        draft_.add_note({}, "the workload is a placeholder stream for Storm; replace its stages and rate");
        return;
      }
      jobs.push_back({make_placeholder_job()});
      draft_.add_note(
          {}, "the workload is a placeholder; import an event log, a query or a trace for a real one");
    }
    const Seconds first = std::ranges::min(jobs, {}, &Job::submit).submit;
    std::map<std::string, int> name_counts;
    for (Job& job : jobs) {
      job.submit = job.submit.is_unlimited() ? 0_s : job.submit - first;
      if (const int count = ++name_counts[job.name]; count > 1) job.name += std::format("-{}", count);
    }
    std::ranges::stable_sort(jobs, {}, &Job::submit);
    if (jobs.size() > 1)
      draft_.add_note({}, "jobs are submitted at their logged times, even if earlier jobs are delayed");
  }

  /// Takes the size from the options, else from the input files, rounded to whole racks.
  ClusterSize choose_size() {
    ClusterSize size = draft_.topology.value_or(draft_.observed_size);
    size.cores = options_.cores.value_or(draft_.platform ? 0 : draft_.observed_size.cores);
    if (draft_.platform) return size;
    if (size.cores == 0) size.cores = get_configured_cores(draft_);
    if (options_.nodes)
      size = {*options_.nodes, *options_.nodes % size.racks == 0 ? size.racks : 1, size.cores};
    if (size.nodes == 0 && draft_.swim_trace) size.nodes = estimate_swim_nodes();
    std::string_view basis = size.nodes > 0 ? ", as inferred from the input files" : ", as a placeholder";
    if (options_.nodes || draft_.topology) basis = "";
    if (size.nodes == 0) size.nodes = placeholder_nodes;
    size.nodes = size.racks * std::max(1, static_cast<int>(std::lround(1.0 * size.nodes / size.racks)));
    draft_.add_note({}, "the cluster has {}{}{}{} (--nodes, --cores); its disks and network are the defaults",
                    format_count(size.nodes, "node"),
                    size.cores > 0 ? " of " + format_count(size.cores, "core") : "",
                    size.racks > 1 ? std::format(" in {} equal racks", size.racks) : "", basis);
    return size;
  }

  /// A SWIM trace does not record its cluster size.
  int estimate_swim_nodes() {
    draft_.size = {1, 1, options_.cores.value_or(0)};  // provisional; enough to parse the trace
    const Scenario scenario = parse_draft();
    Seconds work;
    for (const Job& job : scenario.workload.jobs) {
      for (const Stage& stage : job.stages)
        work += std::get<Distribution>(stage.task_time).mean * stage.tasks;
    }
    const Seconds span = std::max(scenario.workload.jobs.back().submit, 600_s);
    draft_.add_note({},
                    "a SWIM trace of {}, which records only bytes: task times follow from workload.map_rate "
                    "and reduce_rate, and the cluster is sized for 33% utilization",
                    format_count(scenario.workload.jobs.size(), "job"));
    const double nodes = std::ceil(3 * (work / span) / scenario.cluster.node.cores);
    return static_cast<int>(std::clamp<double>(nodes, placeholder_nodes, 1e5));
  }

  void set_spot_storage() {
    const bool is_spot =
        options_.preset == "aws-spot" ||
        std::ranges::any_of(failure_logs_ | std::views::values, &logs::FailureLog::is_availability);
    if (!is_spot || !draft_.storage.empty()) return;
    draft_.storage.push_back({"kind", "external", ""});
    draft_.add_note({}, "storage is assumed to be external, since a preempted spot node loses its disk");
  }

  /// Each added engine gets the configuration of its default strategy.
  void add_comparisons(const Scenario& scenario) {
    for (const std::string& name : options_.compare) {
      const EngineSchema& engine = *call_with_context(SourceLocation::make_for_origin("--compare"), [&] {
        return &reading::require_engine(catalog_, name);
      });
      if (std::ranges::contains(draft_.engines, engine.name, &EngineConfig::engine)) continue;
      EngineConfig& config = draft_.engines.emplace_back(std::string{engine.name});
      if (!engine.make_default_strategy) continue;
      for (const auto& [key, value] : engine.make_default_strategy(scenario).config)
        config.settings.push_back({key, value, ""});
    }
  }

  /// A real system accepts keys that cannot take effect, whereas a scenario rejects them.
  void drop_rejected_keys() {
    for (;;) {
      try {
        parse_draft();
        return;
      } catch (const InputError& error) {
        if (!drop_key_named_in(error)) throw;
      }
    }
  }

  bool drop_key_named_in(const InputError& error) {
    const std::string& key_path = error.get_diagnostics().front().key;
    for (auto& [engine, settings] : draft_.engines) {
      for (auto setting = settings.begin(); setting != settings.end(); ++setting) {
        if (key_path != std::format("strategies.{}.config.{}", engine, setting->key)) continue;
        draft_.add_skipped_key_note(*setting, error.get_cause());
        settings.erase(setting);
        return true;
      }
    }
    return false;
  }

  Scenario parse_draft() const {
    const std::string path = options_.output_path.value_or("the imported scenario");
    return parse_scenario(format_scenario(draft_, options_.all_tasks), path, catalog_).scenario;
  }

  const ImportOptions& options_;
  EngineCatalog catalog_;
  ScenarioDraft draft_;
  std::vector<std::pair<std::string, logs::FailureLog>> failure_logs_;
};

}  // namespace

ImportResult import_scenario(const ImportOptions& options, EngineCatalog catalog) {
  const std::vector<InputSource> inputs = find_inputs(options.paths);
  validate_options(options, inputs);
  return Importer{options, catalog}.import_inputs(inputs);
}

}  // namespace faultline::import
