#pragma once

#include <vector>

#include "sim/faults/renewal.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline {

struct FaultProcess {
  RenewalProcess renewal;
  Random stream;
  std::vector<NodeId> victims;  ///< empty if they are selected at each occurrence, or are not hosts
};

/// One replay of a failure trace. A cluster larger than the trace's fleet needs several.
struct TraceReplay {
  std::size_t first_node = 0;
  std::size_t node_count = 0;  ///< nodes that this replay covers, at most the fleet size
  Seconds offset;              ///< the trace time at which the run starts
  std::vector<NodeId> nodes;   ///< by server; the master for a server that has no node

  bool has_node(int server) const { return to_index(nodes[server]) - first_node < node_count; }
};

/// Draws the offset, and the server that each node from `first_node` on is mapped to.
TraceReplay draw_replay(const FaultTrace& trace, const Cluster& cluster, std::size_t first_node,
                        Random draws);

/// An outage with no end in the trace ends when the trace wraps around.
inline Seconds get_replay_duration(const FaultTrace& trace, const FaultTrace::Outage& outage) {
  return outage.duration.is_unlimited() ? trace.span - outage.start : outage.duration;
}

/// The independent processes of one entry of `faults`, or the replays of its failure trace.
struct FaultSource {
  const Fault* fault = nullptr;
  Random stream;
  Seconds notice_time;  ///< how long before an occurrence it starts to affect the run
  std::vector<FaultProcess> processes;
  std::vector<TraceReplay> replays{};
};

/// An entry's random stream depends only on `run` and its index, so every strategy gets the same faults.
std::vector<FaultSource> draw_faults(const Scenario& scenario, RunId run);

}  // namespace faultline
