#include "analysis/import/draft.hpp"

#include <filesystem>

#include "analysis/import/settings/settings.hpp"
#include "models/runtime/copy_cost.hpp"

namespace faultline::import {

void ScenarioDraft::add_skipped_key_note(const Setting& setting, std::string_view cause) {
  Diagnostic& note = add_note(setting.source, "{} is skipped: {}", setting.key, cause);
  note.code = DiagnosticCode::no_effect;
  note.key = setting.key;
}

void ScenarioDraft::observe_size(ClusterSize observed) {
  observed_size = {std::max(observed_size.nodes, observed.nodes),
                   std::max(observed_size.racks, observed.racks),
                   std::max(observed_size.cores, observed.cores)};
}

Stage StageSample::make_stage(std::string name, std::size_t tasks) const {
  tasks = std::max(tasks, times.size());
  const double scale = static_cast<double>(tasks) / static_cast<double>(times.size());
  Stage stage;
  stage.name = std::move(name);
  stage.tasks = static_cast<int>(tasks);
  stage.task_time = times;
  stage.input = input * scale;
  stage.output = output * scale;
  return stage;
}

IdVector<StageId, CopyTime> compute_copy_times(const Job& job, bool stores_client_result) {
  static const Seconds time_per_gigabyte = [] {
    Parameter parameter = make_copy_overhead_key({}, {});
    parameter.type = ValueType::duration;
    return std::get<Seconds>(parse_private_value(parameter, std::string{parameter.fallback}));
  }();
  const IdVector<StageId, int> consumer_counts = job.count_consumers();
  IdVector<StageId, CopyTime> times;
  for (const StageId id : job.stages.get_ids()) {
    const Stage& stage = job.stages[id];
    Bytes read_size;
    for (const Edge& edge : stage.from)
      read_size += job.stages[edge.from].output / (edge.exchange == Exchange::broadcast ? 1 : stage.tasks);
    const bool is_stored = consumer_counts[id] > 0 || (stores_client_result && stage.sink == Sink::client);
    const Bytes write_size = is_stored ? stage.output / stage.tasks : Bytes{};
    times.add({to_core_time(compute_copy_work(time_per_gigabyte, read_size)),
               to_core_time(compute_copy_work(time_per_gigabyte, write_size))});
  }
  return times;
}

DraftJob attach_copy_times(Job job, bool stores_client_result) {
  const IdVector<StageId, CopyTime> times = compute_copy_times(job, stores_client_result);
  DraftJob result{std::move(job)};
  for (const StageId id : times.get_ids()) result.copy_times[id] = times[id].read + times[id].write;
  return result;
}

std::string resolve_input_path(const std::string& file, const std::optional<std::string>& output_path) {
  namespace fs = std::filesystem;
  const fs::path path = fs::absolute(file);
  if (!output_path) return path.lexically_normal();
  const fs::path directory = fs::relative(path.parent_path(), fs::absolute(*output_path).parent_path());
  return (directory / path.filename()).lexically_normal();
}

void require_milliseconds(Seconds instant, const std::string& path) {
  if (instant > 1e6_s && instant < 3e6_s)
    reject_file(path, "timestamp {:.0f} appears to be in Unix seconds; expected milliseconds",
                instant / 1e-3_s);
}

}  // namespace faultline::import
