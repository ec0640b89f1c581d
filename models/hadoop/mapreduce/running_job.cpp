#include "models/hadoop/mapreduce/running_job.hpp"

#include <utility>

namespace faultline::mapreduce {

RunningJob::RunningJob(World& world, const JobConfig& config, HadoopJobId id, const JobSpec& spec,
                       Commands commands)
    : world_(world),
      id_(id),
      spec_(spec),
      commands_(std::move(commands)),
      job_state_(config, world.cluster(), spec, *this) {
  for (const Slot slot : slot_types) task_results_[slot].resize(spec.tasks[slot].size());
  if (!spec.tasks.reduce.empty())
    shuffle_.emplace(world, spec.owner, static_cast<int>(spec.tasks.map.size()), config.parallel_copies);
}

LaunchAction RunningJob::prepare_launch(AttemptId attempt, NodeId node) {
  // As in Hadoop, attempt numbers increase by 1000 when a job restarts.
  constexpr int ordinals_per_start = 1000;
  const JobInProgress::Attempt& record = get_attempt(attempt);
  const bool is_resumed = !is_auxiliary(record.task.type) && get_task_result(record.task).saved.position > 0;
  nodes_.insert(node);
  last_launch_ = world_.now();
  return {.id = {id_, attempt},
          .job = &spec_,
          .shuffle = shuffle_ ? &*shuffle_ : nullptr,
          .task = record.task,
          .ordinal = spec_.start_count * ordinals_per_start + record.ordinal,
          .is_cleanup = record.state == JobInProgress::Attempt::State::cleaning,
          .skips_bad_record = record.skips_bad_record,
          .resume_from = is_resumed ? &get_task_result(record.task).saved : nullptr};
}

void RunningJob::complete_attempt(AttemptStatus status) {
  const JobInProgress::Attempt& record = get_attempt(status.id.attempt);
  if (!job_state_.complete_attempt(status.id.attempt)) {
    world_.account_work(spec_.get_work_unit(record.task), get_kill_outcome(), status.usage, record.node);
    return;
  }
  ++(is_auxiliary(record.task.type) ? attempt_counts_.auxiliary : attempt_counts_.successful);
  if (is_auxiliary(record.task.type)) return;
  TaskResult& task_result = get_task_result(record.task);
  task_result.usage = status.usage;
  task_result.output = std::move(status.output);
  if (record.task.type == TaskType::map && shuffle_) {
    task_result.published =
        shuffle_->publish_output(record.task.index, record.node, spec_[record.task].output);
    attempts_by_output_.resize(to_index(*task_result.published));
    attempts_by_output_.push_back(status.id.attempt);
  }
}

void RunningJob::save_position(TaskId task, SavedPosition saved) {
  SavedPosition& stored = get_task_result(task).saved;
  if (saved.position <= stored.position) {
    world_.account_work(spec_.get_work_unit(task), WorkOutcome::lost, saved.usage);
    return;
  }
  stored.position = saved.position;
  stored.usage += saved.usage;
  stored.output.append(std::move(saved.output));
}

JobResult RunningJob::take_result() {
  JobResult result{job_state_.get_failure(), {}, {}};
  for (const Slot slot : slot_types) {
    for (TaskResult& task_result : task_results_[slot]) {
      result.usage += task_result.usage;
      result.usage += task_result.saved.usage;
      task_result.saved.output.append(std::move(task_result.output));
      result.outputs[slot].push_back(std::move(task_result.saved.output));
    }
  }
  return result;
}

void RunningJob::handle_result_loss(TaskId task) {
  TaskResult& task_result = get_task_result(task);
  world_.account_work(spec_.get_work_unit(task), WorkOutcome::lost, std::exchange(task_result.usage, {}));
  shuffle_->withdraw_output(*task_result.published);
}

void RunningJob::handle_task_drop(TaskId task) {
  SavedPosition& saved = get_task_result(task).saved;
  world_.account_work(spec_.get_work_unit(task), WorkOutcome::lost, std::exchange(saved.usage, {}));
  world_.record_event(event::DataDropped{spec_.owner, spec_[task].share});
  if (task.type == TaskType::map && shuffle_) shuffle_->drop_producer(task.index);
}

void RunningJob::increment_counter(Counter counter) {
  world_.increment_counter(counter);
  if (counter == Counter::failed_attempts || counter == Counter::killed_attempts)
    ++attempt_counts_.unsuccessful;
}

void RunningJob::handle_blacklisting(NodeId host) {
  world_.increment_counter(world_.get_hosts().has_fault_history(host) ? Counter::faulty_job_listings
                                                                      : Counter::healthy_job_listings);
}

}  // namespace faultline::mapreduce
