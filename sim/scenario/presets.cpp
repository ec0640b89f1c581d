#include "sim/scenario/presets.hpp"

#include <array>

namespace faultline {

std::span<const Preset> get_failure_presets() {
  static constexpr std::array presets{
      Preset{"infinitehbd", "GPU servers in a training cluster, with long repairs.",
             "Fitted to the InfiniteHBD trace (github.com/stepfun-ai/InfiniteHBD-Trace): 584 faults of 400 "
             "servers in 345 days.",
             R"([{"kind": "crash", "target": "each-node",
 "every": {"dist": "weibull", "mean": "236.4d", "shape": 0.404},
 "duration": {"dist": "weibull", "mean": "5.535d", "shape": 0.451}}])"},
      Preset{"lanl", "Nodes of a supercomputer, mostly repaired within hours.",
             "Fitted to system 18 of Los Alamos National Laboratory's failure data (LA-UR-05-7318): 3,997 "
             "failures of 1,024 nodes in 1,221 days.",
             R"([{"kind": "crash", "target": "each-node",
 "every": {"dist": "weibull", "mean": "313d", "shape": 0.624},
 "duration": {"dist": "lognormal", "mean": "2.988h", "sigma": 1.22}}])"},
      Preset{"llama3", "GPU servers under one synchronous training job.",
             "The Llama 3 paper, section 3.3.4 (arXiv:2407.21783): 419 unplanned interruptions of up to "
             "16,384 GPUs in 54 days. Assumed: 2,048 servers throughout, an exponential distribution, and a "
             "repair time of 1 hour.",
             R"([{"kind": "crash", "target": "each-node",
 "every": {"dist": "exponential", "mean": "263.9d"},
 "duration": "1h"}])"},
      Preset{"meta-research", "GPU servers in a shared research cluster.",
             "Kokolis et al., HPCA 2025, as quoted by others: 6.50 failures per 1,000 node-days. Assumed: an "
             "exponential distribution, and a repair time of 1 hour.",
             R"([{"kind": "crash", "target": "each-node",
 "every": {"dist": "exponential", "mean": "153.8d"},
 "duration": "1h"}])"},
      Preset{"google-storage", "Commodity nodes with short outages, whole racks, and disks.",
             "Ford et al., OSDI 2010, as quoted by others: a node is unavailable every 4.3 months, a rack "
             "every 10.2 years and a disk every 10 to 50 years, and under 10% of outages exceed 15 minutes. "
             "Assumed: exponential distributions, one disk of 30 years, lognormal outages with 9% over 15 "
             "minutes, and the 1 to 6 hours for a rack of Dean's LADIS 2009 talk.",
             R"([{"kind": "crash", "target": "each-node",
 "every": {"dist": "exponential", "mean": "130.9d"},
 "duration": {"dist": "lognormal", "mean": "6.2min", "sigma": 1.2}},
 {"kind": "crash", "target": "each-rack",
 "every": {"dist": "exponential", "mean": "10.2y"},
 "duration": {"dist": "uniform", "min": "1h", "max": "6h"}},
 {"kind": "disk", "target": "each-node",
 "every": {"dist": "exponential", "mean": "30y"}}])"},
      Preset{"aws-spot", "Scarce spot instances, preempted in bursts.",
             "Fitted to SkyPilot's series for 16 V100 instances in us-west-2a "
             "(github.com/skypilot-org/spot-traces): 145 preemption events of 1,473 instances in 16 days.",
             R"([{"kind": "preempt", "target": "any-node", "share": 0.635,
 "every": {"dist": "lognormal", "mean": "2.697h", "sigma": 1.45},
 "duration": {"dist": "lognormal", "mean": "2.432h", "sigma": 1.35}}])"},
  };
  return presets;
}

}  // namespace faultline
