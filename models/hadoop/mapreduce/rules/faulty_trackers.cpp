#include "models/hadoop/mapreduce/rules/faulty_trackers.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace faultline::mapreduce {
namespace {

/// In 0.20, a host's fault count drops by 1 once more than this has elapsed since its last update.
constexpr Seconds fault_lifetime = 86400_s;
constexpr Seconds clock_resolution = 0.001_s;

std::int64_t to_millis(Seconds time) { return std::llround(time.value() * 1000); }

}  // namespace

bool FaultyTrackers::add_fault(NodeId host, Seconds now, ClusterSize cluster) {
  const FaultRing empty(config_.fault_window, config_.fault_bucket, epoch_ + now);
  Host& record = hosts_.try_emplace(host, Host{empty, now}).first->second;
  record.ring.add(epoch_ + now);
  record.last_update = now;
  record.faults =
      config_.version == Version::v0_20 ? record.faults + 1 : record.ring.count_faults(epoch_ + now);
  if (record.listed || record.faults < config_.tracker_blacklists) return false;

  int total_faults = 0;
  int listed = 0;
  for (const auto& [node, other] : hosts_) {
    total_faults += other.faults;
    listed += other.listed ? 1 : 0;
  }
  const double mean = static_cast<double>(total_faults) / cluster.usable;
  record.listed =
      record.faults - mean > config_.blacklist_threshold * mean && 2 * listed < cluster.registered;
  return record.listed;
}

std::vector<NodeId> FaultyTrackers::age_faults(Seconds now) {
  std::vector<NodeId> released;
  for (auto& [node, record] : hosts_) {
    const bool was_listed = record.listed;
    if (config_.version == Version::v1_2_1) {
      record.faults = record.ring.count_faults(epoch_ + now);
      record.listed &= record.faults >= config_.tracker_blacklists;
    }
    while (config_.version == Version::v0_20 && record.faults > 0 &&
           now - record.last_update > fault_lifetime) {
      --record.faults;
      record.last_update += fault_lifetime;
      record.listed = false;
    }
    if (was_listed && !record.listed) released.push_back(node);
  }
  return released;
}

Seconds FaultyTrackers::get_next_release() const {
  Seconds earliest = Seconds::make_unlimited();
  for (const auto& [node, record] : hosts_) {
    if (is_excluded(node))
      earliest = std::min(earliest, record.last_update + fault_lifetime + clock_resolution);
  }
  return earliest;
}

FaultRing::FaultRing(Seconds window, Seconds bucket_width, Seconds created)
    : width_(to_millis(std::min(window, bucket_width))),
      last_rotated_(to_millis(created) / width_ * width_),
      buckets_((to_millis(window) + width_ - 1) / width_) {}

// Strict comparison, as in Hadoop: a fault exactly on a bucket boundary is cleared 1 ms later.
void FaultRing::rotate_buckets(std::int64_t millis) {
  while (millis - last_rotated_ > width_) {
    last_rotated_ += width_;
    get_bucket(last_rotated_) = 0;
  }
}

void FaultRing::add(Seconds time) {
  rotate_buckets(to_millis(time));
  ++get_bucket(to_millis(time));
}

int FaultRing::count_faults(Seconds time) {
  rotate_buckets(to_millis(time));
  return std::ranges::fold_left(buckets_, 0, std::plus{});
}

}  // namespace faultline::mapreduce
