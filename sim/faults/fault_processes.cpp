#include "sim/faults/fault_processes.hpp"

#include <algorithm>

namespace faultline {
namespace {

std::vector<FaultProcess> make_host_processes(const HostFault& fault, const Cluster& cluster,
                                              const Random& stream) {
  std::vector<FaultProcess> processes;
  const bool staggered = fault.scope == FaultScope::each_node || fault.scope == FaultScope::each_rack;
  const auto add_process = [&](const Random& branch, std::vector<NodeId> victims) {
    processes.push_back({RenewalProcess(fault.timing, branch, staggered), branch, std::move(victims)});
  };
  Random victim_stream = stream.derive_stream("victims");
  switch (fault.scope) {
    case FaultScope::listed: {
      std::vector<NodeId> victims;
      for (const std::size_t host_index : victim_stream.sample_indices(fault.hosts.size(), fault.subset))
        victims.push_back(fault.hosts[host_index]);
      if (!victims.empty()) add_process(stream, std::move(victims));
      break;
    }
    case FaultScope::each_node: {
      // A `count` or `share` excludes the spares; otherwise adding spares would lower the fault rate of the
      // active nodes.
      const int nodes =
          fault.subset.count || fault.subset.share ? cluster.get_node_count() : cluster.get_machine_count();
      for (const std::size_t node :
           victim_stream.sample_indices(static_cast<std::size_t>(nodes), fault.subset))
        add_process(stream.derive_stream(node), {static_cast<NodeId>(node)});
      break;
    }
    case FaultScope::each_rack:
      for (const std::size_t rack :
           victim_stream.sample_indices(static_cast<std::size_t>(cluster.racks), fault.subset))
        add_process(stream.derive_stream(rack), cluster.get_rack_machines(static_cast<RackId>(rack)));
      break;
    case FaultScope::any_node:
      add_process(stream, {});
      break;
  }
  return processes;
}

}  // namespace

TraceReplay draw_replay(const FaultTrace& trace, const Cluster& cluster, std::size_t first_node,
                        Random draws) {
  const auto fleet_size = static_cast<std::size_t>(trace.fleet_size);
  TraceReplay replay{.first_node = first_node,
                     .node_count = std::min(fleet_size, cluster.get_node_count() - first_node),
                     .offset = trace.span * draws.draw_fraction(),
                     .nodes = {}};
  replay.nodes.reserve(fleet_size);
  for (const std::size_t node : draws.sample_indices(fleet_size, fleet_size))
    replay.nodes.push_back(node < replay.node_count ? static_cast<NodeId>(first_node + node)
                                                    : cluster.get_master());
  return replay;
}

std::vector<FaultSource> draw_faults(const Scenario& scenario, RunId run) {
  std::vector<FaultSource> sources;
  for (const Fault& fault : scenario.faults) {
    const Random stream = Random{scenario.seed}.derive_stream(run, "faults", sources.size());
    FaultSource& source = sources.emplace_back(FaultSource{&fault, stream, 0_s, {}});
    if (const auto* host_fault = std::get_if<HostFault>(&fault)) {
      source.notice_time = host_fault->notice;
      source.processes = make_host_processes(*host_fault, scenario.cluster, stream);
    } else if (const auto* error = std::get_if<TaskError>(&fault)) {
      source.processes.push_back({RenewalProcess(error->timing, stream, false), stream, {}});
    } else if (const auto& trace = std::get<FaultTrace>(fault); !trace.outages.empty()) {
      source.notice_time = trace.effect.notice;
      for (int first = 0; first < scenario.cluster.get_node_count(); first += trace.fleet_size)
        source.replays.push_back(draw_replay(trace, scenario.cluster, first, stream.derive_stream(first)));
    }
  }
  return sources;
}

}  // namespace faultline
