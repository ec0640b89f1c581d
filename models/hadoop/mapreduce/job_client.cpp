#include "models/hadoop/mapreduce/job_client.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "models/dataflow/task_io.hpp"
#include "models/storage/file_system.hpp"

namespace faultline::mapreduce {
namespace {

/// Each submission reserves attempt numbers for this many JobTracker restarts.
constexpr int starts_per_submission = 16;

/// Returns the index of the phase that reads the output of `producer`; zero for an identity map.
std::size_t find_reading_phase(std::span<const pipeline::TaskPhase> phases, StageId producer) {
  for (std::size_t phase = 0; phase < phases.size(); ++phase) {
    for (const pipeline::TaskPhase::Input& input : phases[phase].inputs) {
      if (input.edge.from == producer) return phase;
    }
  }
  return 0;
}

Bytes sum_extent_bytes(std::span<const Extent> extents) {
  Bytes total;
  for (const Extent& extent : extents) total += extent.bytes;
  return total;
}

/// The first split of a task determines its preferred nodes.
void add_split(const FileSystem& file_system, const File& file, std::size_t phase, TaskSpec& task) {
  const std::vector<Extent> extents = file.get_extents();
  if (!extents.empty() && task.locations.empty())
    task.locations = file_system.get_locations(extents.front().block);
  task.phases[phase].reads.append_range(extents);
}

}  // namespace

JobClient::JobClient(World& world, FileSystem& file_system, JobListener& listener,
                     std::unique_ptr<Master> master)
    : world_(world), file_system_(file_system), listener_(listener), master_(std::move(master)) {}

void JobClient::submit(JobId job) {
  const Job& dag = world_.get_workload().jobs[job];
  if (!chains_.contains(job)) {
    Chain& created = chains_.emplace(job, Chain{plan_chain(dag)}).first->second;
    if (dag.nodes) created.host_quota = std::make_shared<task::NodeQuota>(dag.nodes);
    for (const StageId stage : dag.stages.get_ids()) {
      created.sizes.add(draw_tasks(world_.get_random(), job, stage, dag.stages[stage]));
      created.inputs.add(file_system_.create_input(job, stage, created.sizes[stage]));
    }
  }
  Chain& chain = chains_.at(job);
  chain.outputs.resize(chain.plan.steps.size());
  chain.pending_inputs.clear();
  for (const RoundId round : chain.plan.rounds.get_ids()) {
    chain.pending_inputs.add(static_cast<int>(chain.plan.rounds[round].dependencies.size()));
    if (chain.pending_inputs[round] == 0) submit_round(job, round);
  }
}

std::vector<TaskSpec> JobClient::make_tasks(JobId job, StepId step_id) const {
  const Chain& chain = chains_.at(job);
  const Step& step = chain.plan.steps[step_id];
  const std::vector<TaskSize>& sizes = chain.sizes[step.output_stage];
  const std::vector<pipeline::TaskPhase> phases =
      pipeline::plan_task_phases(world_.get_workload().jobs[job], step.stages);
  std::vector<TaskSpec> tasks(sizes.size());
  for (std::size_t task_index = 0; task_index < tasks.size(); ++task_index) {
    TaskSpec& task = tasks[task_index];
    task.step = &step;
    task.index = static_cast<int>(task_index);
    task.share = chain.sizes[step.stages.empty() ? step.output_stage : step.stages.front()][task_index].share;
    task.output = world_.get_workload().jobs[job].stages[step.output_stage].output * sizes[task_index].share;

    task.phases.resize(phases.size());
    for (std::size_t phase = 0; phase < phases.size(); ++phase) {
      for (const auto& [stage, work] : phases[phase].computes)
        task.phases[phase].work += chain.sizes[stage][task_index].work * work;
      task.work += task.phases[phase].work;
      for (const StageId stage : phases[phase].scans)
        add_split(file_system_, chain.inputs[stage][task_index], phase, task);
    }
    for (const auto& [from, is_broadcast] : step.stored_inputs) {
      const std::size_t phase = find_reading_phase(phases, chain.plan.steps[from].output_stage);
      const std::size_t first_read = task.phases[phase].reads.size();
      if (!is_broadcast) add_split(file_system_, chain.outputs[from][task_index], phase, task);
      for (const File& file : is_broadcast ? std::span(chain.outputs[from]) : std::span<const File>{})
        task.phases[phase].reads.append_range(file.get_extents());
      task.phases[phase].intermediate_bytes +=
          sum_extent_bytes(std::span(task.phases[phase].reads).subspan(first_read));
    }
  }
  return tasks;
}

void JobClient::submit_round(JobId job, RoundId round_id) {
  Chain& chain = chains_.at(job);
  const Round& round = chain.plan.rounds[round_id];
  JobSpec spec;
  spec.owner = job;
  spec.start_count = chain.start_count * starts_per_submission;
  spec.max_hosts = world_.get_workload().jobs[job].nodes;
  spec.host_quota = chain.host_quota;
  for (const StepId step : round.maps) {
    for (TaskSpec& task : make_tasks(job, step)) {
      spec.shuffle_bytes += round.reduce ? task.output : Bytes{};
      spec.tasks.map.push_back(std::move(task));
    }
  }
  if (round.reduce) spec.tasks.reduce = make_tasks(job, *round.reduce);
  chain.running[round_id] = master_->submit(std::move(spec), [this, job, round_id](JobResult result) {
    handle_round_end(job, round_id, std::move(result));
  });
}

void JobClient::handle_round_end(JobId job, RoundId round_id, JobResult result) {
  Chain& chain = chains_.at(job);
  chain.running.erase(round_id);
  chain.usage += result.usage;
  if (result.failure) {
    abandon_job(job);
    listener_.failed(job, std::move(*result.failure));
    return;
  }
  const Round& round = chain.plan.rounds[round_id];
  chain.outputs[round.reduce.value_or(round.maps.front())] =
      std::move(result.outputs[round.reduce ? Slot::reduce : Slot::map]);
  for (const RoundId successor : chain.plan.rounds.get_ids()) {
    const std::vector<RoundId>& dependencies = chain.plan.rounds[successor].dependencies;
    const auto edge_count = static_cast<int>(std::ranges::count(dependencies, round_id));
    chain.pending_inputs[successor] -= edge_count;
    if (edge_count > 0 && chain.pending_inputs[successor] == 0) submit_round(job, successor);
  }
  if (!chain.running.empty()) return;
  for (const StepId step : chain.plan.steps.get_ids()) {
    const bool is_result = chain.plan.steps[step].destination == Destination::result;
    if (!is_result || std::ranges::none_of(chain.outputs[step], &File::is_lost)) continue;
    abandon_job(job);
    listener_.failed(job, std::string{lost_result_cause});
    return;
  }
  world_.account_work(job, WorkOutcome::useful, chain.usage);
  chains_.erase(job);
  listener_.succeeded(job);
}

void JobClient::abandon_job(JobId job) {
  Chain& chain = chains_.at(job);
  for (const auto& [round, id] : std::exchange(chain.running, {})) master_->cancel(id);
  world_.account_work(job, WorkOutcome::abandoned, std::exchange(chain.usage, {}));
  chain.outputs.clear();
  ++chain.start_count;
}

Stall JobClient::describe_stall(JobId job) const {
  return master_->describe_stall(chains_.at(job).running.begin()->second);
}

void JobClient::shut_down() {
  for (const auto& [job, chain] : chains_) abandon_job(job);
}

}  // namespace faultline::mapreduce
