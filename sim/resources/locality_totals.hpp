#pragma once

#include <unordered_map>

#include "sim/scenario/cluster.hpp"

namespace faultline {

/// A quantity split by its network distance from one node.
template <class T>
struct ByLocality {
  T local{};
  T in_rack{};
  T cross_rack{};

  T get_total() const { return local + in_rack + cross_rack; }
  T& select_bucket(const Cluster& cluster, NodeId a, NodeId b) {
    if (a == b) return local;
    return cluster.get_rack(a) == cluster.get_rack(b) ? in_rack : cross_rack;
  }
  ByLocality& operator+=(const ByLocality& other) {
    return *this = {local + other.local, in_rack + other.in_rack, cross_rack + other.cross_rack};
  }
  ByLocality operator*(double factor) const {
    return {local * factor, in_rack * factor, cross_rack * factor};
  }
};

/// A quantity summed by node, by rack and in total.
template <class T>
class LocalityTotals {
 public:
  explicit LocalityTotals(const Cluster& cluster) : cluster_(cluster) {}

  void add(NodeId node, T amount) {
    nodes_[node] += amount;
    racks_[cluster_.get_rack(node)] += amount;
    total_ += amount;
  }
  T get_total() const { return total_; }
  ByLocality<T> split_total(NodeId from) const {
    const T node = find_total(nodes_, from);
    const T rack = find_total(racks_, cluster_.get_rack(from));
    return {node, rack - node, total_ - rack};
  }

 private:
  static T find_total(const auto& totals, auto id) {
    const auto found = totals.find(id);
    return found == totals.end() ? T{} : found->second;
  }

  const Cluster& cluster_;
  std::unordered_map<NodeId, T> nodes_;
  std::unordered_map<RackId, T> racks_;
  T total_{};
};

}  // namespace faultline
