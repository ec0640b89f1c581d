#include "models/pipeline/deployment.hpp"

#include <algorithm>
#include <utility>

#include "models/storage/file_system.hpp"

namespace faultline::pipeline {

Deployment::Deployment(FileSystem& file_system, const WorkerRegistry& workers, const Rules& rules, JobId job,
                       Spec spec, Callbacks callbacks)
    : file_system_(file_system),
      world_(file_system.get_world()),
      workers_(workers),
      rules_(rules),
      spec_(std::move(spec)),
      callbacks_(std::move(callbacks)) {
  world_.record_event(event::DeploymentStarted{job});
  if (!spec_.is_refused_early || !fail_if_connection_refused())
    timer_.schedule_after(spec_.delay, [this] { contact_workers(); });
}

bool Deployment::fail_if_connection_refused() {
  if (!rules_.resets_fail_tasks) return false;
  const auto dead =
      std::ranges::find_if(spec_.workers, [&](WorkerId id) { return workers_.is_refusing(id); });
  if (dead == spec_.workers.end()) return false;
  deadline_.reset();
  timer_.schedule_after(refusal_time, [on_failure = callbacks_.on_failure, worker = *dead] {
    on_failure("a task was deployed to a dead worker", worker);
  });
  return true;
}

void Deployment::contact_workers() {
  if (fail_if_connection_refused()) return;
  const auto unreachable =
      std::ranges::find_if_not(spec_.workers, [&](WorkerId id) { return workers_.is_reachable(id); });
  if (unreachable == spec_.workers.end()) {
    restore_state();
    return;
  }
  if (!deadline_) deadline_ = world_.now() + spec_.timeout;
  timer_.schedule_at(*deadline_, [this, on_failure = callbacks_.on_failure, worker = *unreachable] {
    deadline_.reset();
    world_.record_event(event::RuleApplied{rules_.reasons.deployment});
    on_failure("a deployment timed out", worker);
  });
}

void Deployment::restore_state() {
  deadline_.reset();
  timer_.cancel();
  const auto on_done = [this, on_ready = callbacks_.on_ready] {
    restore_.reset();
    on_ready();
  };
  const auto on_failed = [on_failure = callbacks_.on_failure](std::string cause) {
    on_failure(std::move(cause), std::nullopt);
  };
  if (std::optional<OperationSpec> demand = callbacks_.plan_restore()) {
    restore_.emplace(file_system_, std::move(*demand), ProgressRange{},
                     Operation::Callbacks{on_done, on_failed});
  } else {
    on_done();
  }
}

}  // namespace faultline::pipeline
