#include "sim/resources/load.hpp"

#include "sim/resources/locality_totals.hpp"
#include "sim/scenario/platform_network.hpp"

namespace faultline {
namespace {

LocalityTotals<Bytes> sum_by_locality(const Cluster& cluster, std::span<const NodeBytes> portions) {
  LocalityTotals<Bytes> totals(cluster);
  for (const auto& [node, bytes] : portions) totals.add(node, bytes);
  return totals;
}

/// `in_rack` is a difference of running totals, so rounding can make it negative. Uplink bytes still need
/// positive NIC bytes to be weighted against.
Bytes get_nic_bytes(Bytes in_rack, Bytes cross_rack) { return std::max(in_rack, Bytes{}) + cross_rack; }

}  // namespace

void Load::add_segment(Route route, Bytes bytes) {
  if (bytes.is_positive()) segments_.push_back({route, bytes.value()});
}

void Load::add_compute(NodeId node, Work work) {
  add_endpoint({node});
  if (work.is_positive()) segments_.push_back({{node, Port::cores}, work.value(), work.value()});
}

void Load::add_copy_compute(NodeId node, Work work) {
  if (!work.is_positive()) return;
  add_endpoint({node});
  segments_.push_back({.route = {node, Port::cores},
                       .amount = work.value(),
                       .copy_amount = work.value(),
                       .longest_copy = work.value()});
}

void Load::add_disk_io(Endpoint endpoint, Bytes bytes) {
  add_endpoint(endpoint);
  add_segment({endpoint.host, Port::disk}, bytes);
}

void Load::update_latency(bool leaves_rack, Seconds extra_latency) {
  latency_ = std::max(latency_, cluster_->latency * (leaves_rack ? 4 : 2) + extra_latency);
}

void Load::add_send(Endpoint from, Bytes in_rack, Bytes cross_rack) {
  add_endpoint(from);
  add_segment({from.host, Port::nic_out}, get_nic_bytes(in_rack, cross_rack));
  add_segment({from.host, Port::uplink_out}, cross_rack);
}

void Load::add_receive(Endpoint to, Bytes in_rack, Bytes cross_rack) {
  add_endpoint(to);
  add_segment({to.host, Port::nic_in}, get_nic_bytes(in_rack, cross_rack));
  add_segment({to.host, Port::uplink_in}, cross_rack);
  if ((in_rack + cross_rack).is_positive()) update_latency(cross_rack.is_positive());
}

void Load::add_transfer(Endpoint from, Endpoint to, Bytes bytes) {
  add_endpoint(from);
  add_endpoint(to);
  if (from.host == to.host || !bytes.is_positive()) return;
  if (from.role == ProcessRole::datanode || to.role == ProcessRole::datanode)
    connections_.emplace_back(from.host, to.host);
  const bool leaves_rack = cluster_->get_rack(from.host) != cluster_->get_rack(to.host);
  if (cluster_->transfers == TransferMode::per_pair) {
    add_segment({from.host, Port::nic_out, to.host}, bytes);
  } else {
    const Bytes cross_rack = leaves_rack ? bytes : Bytes{};
    add_send(from, bytes - cross_rack, cross_rack);
    add_receive(to, bytes - cross_rack, cross_rack);
  }
  const NodeId store = cluster_->get_store();
  const bool with_store = from.host == store || to.host == store;
  if (with_store) add_segment({from.host == store ? to.host : from.host, Port::store_port}, bytes);
  const Seconds store_latency = with_store ? cluster_->storage.latency : Seconds{};
  if (!cluster_->network) {
    update_latency(leaves_rack, store_latency);
    return;
  }
  const PlatformNetwork::Route route = cluster_->network->find_route(from.host, to.host);
  latency_ = std::max(latency_, route.latency + store_latency);
  set_min_duration(bytes / route.max_rate);
}

void Load::add_exchange(std::span<const NodeBytes> senders, std::span<const NodeBytes> receivers) {
  for (const NodeBytes& sender : senders) add_endpoint({sender.node});
  for (const NodeBytes& receiver : receivers) add_endpoint({receiver.node});
  const LocalityTotals<Bytes> sent = sum_by_locality(*cluster_, senders);
  const LocalityTotals<Bytes> received = sum_by_locality(*cluster_, receivers);
  if (!sent.get_total().is_positive() || !received.get_total().is_positive()) return;

  if (cluster_->transfers == TransferMode::per_pair) {
    for (const NodeBytes& sender : senders) {
      for (const auto& [node, bytes] : receivers)
        add_transfer({sender.node}, {node}, bytes * (sender.bytes / sent.get_total()));
    }
    return;
  }
  for (const auto& [node, bytes] : senders) {
    const Bytes outgoing = received.get_total() * (bytes / sent.get_total());
    const ByLocality<Bytes> peers = received.split_total(node);
    add_send({node}, outgoing * (peers.in_rack / received.get_total()),
             outgoing * (peers.cross_rack / received.get_total()));
  }
  for (const auto& [node, bytes] : receivers) {
    const ByLocality<Bytes> peers = sent.split_total(node);
    add_receive({node}, bytes * (peers.in_rack / sent.get_total()),
                bytes * (peers.cross_rack / sent.get_total()));
  }
}

}  // namespace faultline
