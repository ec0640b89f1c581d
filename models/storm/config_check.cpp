#include <algorithm>
#include <format>
#include <set>

#include "models/runtime/config_check.hpp"
#include "models/storm/config.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::storm {
namespace {

/// Warns about the properties of `stage` that Storm treats differently from other engines.
void diagnose_stage(const Stage& stage, bool is_sink, std::vector<Diagnostic>& diagnostics) {
  const auto add_warning = [&](std::string_view text) {
    diagnostics.push_back({.message = std::format("stage {}: {}", stage.name, text)});
  };
  if (is_sink && stage.sink == Sink::transactional)
    add_warning("Storm has no checkpoints, so its transactional sink is modelled as flushing");
  if (stage.state.is_positive())
    add_warning("a failed worker's state is lost permanently, and counts as lost bytes");
  const auto is_forward = [](const Edge& edge) { return edge.exchange == Exchange::forward; };
  if (stage.skew > 1 && !stage.from.empty() && std::ranges::all_of(stage.from, is_forward))
    add_warning("skew has no effect, because all its inputs are forward exchanges");
}

}  // namespace

int Config::count_slots() const {
  std::string_view list = trim_text(ports);
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  std::set<double> distinct;
  for (const std::string_view port : split_text(list, ',')) {
    const double number = parse_number(trim_text(port)).value_or(0);
    if (number < 1024 || number > 65535) {
      throw InputError{"supervisor.slots.ports must list ports from 1024 to 65535, such as 6700,6701; got " +
                           quote_text(trim_text(port)),
                       {"supervisor.slots.ports"}};
    }
    distinct.insert(number);
  }
  return static_cast<int>(distinct.size());
}

std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario) {
  if (!scenario.workload.stream) {
    throw InputError{
        "storm runs streams only, but the workload is a bounded job: a topology has no end of input, "
        "blocking stage or stored result. Set the workload's duration and its first stage's rate, or use "
        "another engine"};
  }
  const Config config = get_config_table().bind(settings);
  config.count_slots();  // throws for an invalid port
  const DurationSetting heartbeat{"worker.heartbeat.frequency.secs", config.worker_heartbeat};
  constexpr std::string_view hint = ", or healthy workers time out";
  require_less(heartbeat, {"supervisor.worker.timeout.secs", config.get_worker_timeout()}, hint);
  require_less(heartbeat, {"nimbus.task.timeout.secs", config.get_task_timeout()}, hint);
  require_less({"storm.worker.launch.overhead", config.launch_overhead},
               {"nimbus.task.launch.secs", config.get_launch_timeout()}, ", or no worker can start");
  require_at_least({"blacklist.scheduler.tolerance.time.secs", config.tolerance_time},
                   {"nimbus.monitor.freq.secs", config.nimbus_monitor});

  const Job& job = scenario.workload.jobs.front();
  const IdVector<StageId, int> consumers = job.count_consumers();
  std::vector<Diagnostic> diagnostics;
  bool has_buffered_sink = false;
  for (const StageId id : job.stages.get_ids()) {
    diagnose_stage(job.stages[id], consumers[id] == 0, diagnostics);
    has_buffered_sink |= consumers[id] == 0 && job.stages[id].sink == Sink::buffered;
  }
  diagnostics.append_range(diagnose_unused_keys(
      get_config_table().parameters(), settings,
      {{!has_buffered_sink, {"storm.sink."}, "no sink is buffered"},
       {!config.is_tracking(),
        {"topology.message.timeout", "topology.enable.message", "topology.max.spout", "storm.kafka.max",
         "storm.hop"},
        "no tuple is tracked"},
       {config.max_spout_pending.value_or(0) == 0, {"storm.hop"}, "topology.max.spout.pending is unset"},
       {!config.can_rewind(), {"storm.kafka.offset"}, "offsets are committed as they are read"}}));
  return diagnostics;
}

}  // namespace faultline::storm
