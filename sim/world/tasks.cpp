#include "sim/world/tasks.hpp"

namespace faultline {

std::vector<TaskSize> draw_tasks(const Random& run_stream, JobId job, StageId stage_id, const Stage& stage) {
  Random stream = run_stream.derive_stream("tasks", job, stage_id);
  const double count = stage.tasks;
  const std::size_t largest = stream.draw_index(static_cast<std::size_t>(stage.tasks));
  const double other_size = stage.tasks > 1 ? (count - stage.skew) / (count - 1) : 1;

  std::vector<TaskSize> tasks(static_cast<std::size_t>(stage.tasks));
  const auto* listed = std::get_if<std::vector<Seconds>>(&stage.task_time);
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    const Seconds time =
        listed != nullptr ? (*listed)[task] : stream.draw_duration(std::get<Distribution>(stage.task_time));
    const double size = task == largest ? stage.skew : other_size;
    tasks[task] = {to_work(time) * size, size / count};
  }
  return tasks;
}

}  // namespace faultline
