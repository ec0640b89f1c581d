#include "models/mpi/config.hpp"

#include "models/runtime/config_keys.hpp"
#include "models/runtime/copy_cost.hpp"

namespace faultline::mpi {

const Table<Config>& get_config_table() {
  static const Table<Config> table{
      Dialect::scenario,
      {
          {&Config::checkpoint_interval,
           {.key = interval_key,
            .fallback = "unlimited",
            .help =
                "Work between blocking coordinated checkpoints. auto: optimal for the failure distribution.",
            .min = "10ms",
            .max = "unlimited",
            .allows_auto = true,
            .role = TuningRole::checkpoint_interval,
            .is_tuned_by_default = true}},
          {&Config::checkpoint_overhead,
           make_overhead_key("mpi.checkpoint.overhead", "1s",
                             "Fixed cost of a checkpoint, in addition to writing the state.")},
          {&Config::copy_time,
           make_copy_overhead_key("mpi.checkpoint.copy.overhead",
                                  "CPU time for a rank to write 1 GB of its state or read it back.")},
          {&Config::state_size,
           {.key = "mpi.checkpoint.state",
            .fallback = "whole",
            .help = "whole: a stage's state has its full size from the start, like a model or a mesh. "
                    "growing: it grows with the stage's progress.",
            .choices = {"growing", "whole"}}},
          {&Config::checkpoint_on_notice,
           {.key = "mpi.checkpoint.on.notice",
            .fallback = "false",
            .help = "Takes a checkpoint when one of the job's nodes receives a preemption notice."}},
          {&Config::restore_overhead,
           make_overhead_key("mpi.restore.overhead", "5s",
                             "Fixed cost of a restart, in addition to reading the state.")},
          {&Config::detection_timeout,
           {.key = "mpi.detection.timeout",
            .fallback = "330s",
            .help = "Time from a silent fault, or a partition between ranks, until the job aborts. "
                    "The default is the mean of Open MPI's TCP keepalives.",
            .max = "unlimited",
            .role = TuningRole::detection_timeout}},
          {&Config::restart_delay,
           {.key = "mpi.restart.delay",
            .fallback = "30s",
            .help = "Time from the abort to the next attempt, such as the wait in a batch queue."}},
          {&Config::max_attempts, make_attempt_limit_key("mpi.max.attempts", "1",
                                                         "Maximum attempts of a job, including the first.")},
          {&Config::ranks_per_node,
           {.key = "mpi.ranks.per.node",
            .help = "Maximum ranks per node. Unset: the node's core count.",
            .min = "1",
            .max = "10000"}},
          {&Config::collective_interval,
           {.key = "mpi.collective.interval",
            .help = "Compute time between the blocking all-reduces of an iterative job. Unset: none.",
            .positive = true}},
          {&Config::collective_size,
           {.key = "mpi.collective.size", .fallback = "8B", .help = "The data size of each all-reduce."}},
          {&Config::collective_efficiency,
           {.key = "mpi.collective.efficiency",
            .fallback = "1",
            .help = "The share of the link rate that an all-reduce achieves. Open MPI over TCP: about 0.67.",
            .min = "0.001",
            .max = "1"}},
          {&Config::launch_overhead,
           make_overhead_key("mpi.launch.overhead", "2s", "Time to start the ranks, in every attempt.")},
      }};
  return table;
}

}  // namespace faultline::mpi
