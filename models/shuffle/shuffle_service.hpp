#pragma once

#include "sim/resources/load.hpp"
#include "sim/resources/locality_totals.hpp"
#include "sim/world/world.hpp"

namespace faultline {

using BytesByLocality = ByLocality<Bytes>;

/// The engine-specific shuffle behavior.
struct ShuffleOptions {
  /// The process that serves outputs. An external shuffle service fails like a DataNode, but loses its files
  /// in a crash.
  ProcessRole server = ProcessRole::worker;
  bool spills = true;  ///< consumers write what they fetch to their disks
};

/// The generations of a host's server process and disk. An output is intact while neither has changed.
struct HostGeneration {
  int incarnation = 0;
  int disk_generation = 0;

  static HostGeneration make_current_generation(const HostState& host, ProcessRole server) {
    return {server == ProcessRole::worker ? host.incarnation : host.crash_count, host.disk_generation};
  }
  auto operator<=>(const HostGeneration&) const = default;
};

struct OutputLocation {
  NodeId host{};
  HostGeneration generation{};
};

/// Where map output is stored, which process serves it, whether it still exists, and the load of writing and
/// reading it. It has no state of its own. Retries, timeouts and failure reports belong to the engines.
class ShuffleService {
 public:
  ShuffleService(const World& world, ShuffleOptions options) : world_(world), options_(options) {}

  /// The location of output that `writer` stores now.
  OutputLocation locate_output(NodeId writer) const {
    return {writer, HostGeneration::make_current_generation(world_.get_hosts()[writer], options_.server)};
  }
  Endpoint get_server(NodeId host) const { return {host, options_.server}; }
  ConnectionResult probe_server(NodeId reader, NodeId host) const {
    return world_.get_hosts().probe_endpoint(reader, get_server(host));
  }
  /// Whether the process and the disk that stored the output still have it.
  bool is_intact(const OutputLocation& output) const {
    return locate_output(output.host).generation == output.generation;
  }
  bool has_lost_disk(const OutputLocation& output) const {
    return world_.get_hosts()[output.host].disk_generation != output.generation.disk_generation;
  }
  bool is_served(const OutputLocation& output, NodeId reader) const {
    return is_intact(output) && probe_server(reader, output.host) == ConnectionResult::accepted;
  }

  void add_write(Load& load, NodeId writer, Bytes bytes) const {
    load.add_disk_io({locate_output(writer).host}, bytes);
  }
  void add_read(Load& load, NodeId host, NodeId reader, Bytes bytes) const {
    load.add_disk_io(get_server(host), bytes);
    load.add_transfer(get_server(host), {reader}, bytes);
    if (options_.spills) load.add_disk_io({reader}, bytes);
  }
  // The two halves of many reads that are merged by node.
  void add_send(Load& load, NodeId host, const BytesByLocality& bytes) const {
    load.add_disk_io(get_server(host), bytes.get_total());
    load.add_send(get_server(host), bytes.in_rack, bytes.cross_rack);
  }
  void add_receive(Load& load, NodeId reader, const BytesByLocality& bytes) const {
    load.add_receive({reader}, bytes.in_rack, bytes.cross_rack);
    if (options_.spills) load.add_disk_io({reader}, bytes.get_total());
  }

 private:
  const World& world_;
  ShuffleOptions options_;
};

}  // namespace faultline
