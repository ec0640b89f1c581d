#include "analysis/import/importer.hpp"

namespace faultline::import {

std::string_view get_starter_scenario() {
  return R"(// A Faultline scenario. Run it with `faultline run FILE`; `faultline params` lists every key.
// To start from an event log, a config file or a failure log instead, see `faultline import --help`.
{
  "name": "starter",
  "description": "Compares the recovery cost of three strategies on one job.",

  // Nodes are named r0n0, r0n1 and so on. Only the size is required.
  "cluster": {
    "racks": 2,
    "nodes_per_rack": 10,
    "node": {"cores": 4, "nic": "10Gbps", "disk": "500MB/s"},
    "rack_uplink": "40Gbps"
  },

  // A DAG of stages, the same for every strategy. task_time is one task on one core; sizes are a stage's totals.
  "workload": {"stages": [
    {"name": "scan", "tasks": 640, "task_time": "90s", "input": "80GiB", "output": "20GiB"},
    // A blocking stage, such as a sort, emits nothing until its input has ended.
    {"name": "aggregate", "from": ["scan"], "blocking": true, "tasks": 80, "task_time": "3min", "output": "2GiB"}
  ]},

  // All strategies get the same faults. Other examples:
  //   {"kind": "crash", "target": "r1n3", "at": "5min"}   a permanent crash of one node
  //   {"preset": "lanl"}                                  measured failure rates: see `faultline fit --presets`
  //   {"trace": "outages.csv"}                            a replay of your failure log
  "faults": [
    {"kind": "crash", "target": "each-node", "every": {"dist": "exponential", "mean": "1d"}, "duration": "10min"}
  ],

  // config takes each system's own keys, units and defaults: see `faultline params flink`.
  "strategies": {
    "hadoop": {"engine": "mapreduce", "config": {"mapred.tasktracker.expiry.interval": "2min"}},
    "flink": {"engine": "flink", "config": {"execution.checkpointing.interval": "1min"}},
    "restart": {"engine": "olap", "config": {"olap.recovery": "restart"}}
  },

  // More runs give narrower confidence intervals. The same seed gives the same results.
  "runs": 50,
  "seed": 1
}
)";
}

}  // namespace faultline::import
