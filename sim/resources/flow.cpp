#include "sim/resources/flow.hpp"

#include <array>
#include <utility>

#include "sim/kernel/kernel.hpp"
#include "sim/resources/flow_manager.hpp"

namespace faultline {
namespace {

/// How many times over its duration a multi-node flow realigns its segments.
constexpr double alignment_checks = 16;
/// A lead below this fraction of the load is rounding error.
constexpr Fraction negligible_lead = 1e-9;
/// SimGrid's solver loses weights that are tiny relative to the others.
constexpr double min_weight = 1e-3;

/// A large load consists of runs sorted by host, which a merge sort handles much faster than std::sort.
template <class Item, class SortKey>
void sort_runs(std::vector<Item>& items, SortKey get_key) {
  constexpr std::size_t merge_threshold = 16;
  if (items.size() > merge_threshold) {
    std::ranges::stable_sort(items, {}, get_key);
  } else {
    std::ranges::sort(items, {}, get_key);
  }
}

/// A single integer with the same ordering as Route's operator<=>.
std::uint64_t get_sort_key(const Route& route) {
  return to_index(route.host) << 36U | to_index(route.port) << 32U |
         (route.peer ? to_index(*route.peer) + 1 : 0);
}

}  // namespace

Flow::Flow(FlowManager& manager, Load load, ProgressRange range, Callbacks callbacks)
    : manager_(manager),
      kernel_(manager.kernel_),
      endpoints_(std::move(load.endpoints_)),
      connections_(std::move(load.connections_)),
      callbacks_(std::move(callbacks)),
      duration_floor_(load.min_duration_),
      latency_(load.latency_),
      from_(range.from),
      to_(range.to),
      unit_(load.unit_),
      protected_job_(load.protected_job_),
      timer_(kernel_.get_clock()),
      alignment_timer_(kernel_.get_clock()),
      notification_timer_(kernel_.get_clock()) {
  sort_runs(endpoints_,
            [](Endpoint endpoint) { return to_index(endpoint.host) << 8U | to_index(endpoint.role); });
  endpoints_.erase(std::unique(endpoints_.begin(), endpoints_.end()), endpoints_.end());
  if (FlowObserver* observer = manager_.observer_) {
    observer->handle_flow_start(*this, endpoints_, unit_);
    for (const Load::Segment& segment : load.segments_) {
      if (segment.copy_amount == 0) observer->handle_demand(segment.route, segment.amount);
    }
  }
  merge_segments(load.segments_);
  assign_weights(load.streams_);
  route_segments();
  compute_duration();
  manager_.add_flow(*this);
  update_state();
}

Flow::~Flow() {
  stop_progress();
  meter_work();
  track_pause(false);
  manager_.remove_flow(*this);
}

void Flow::merge_segments(std::vector<Load::Segment>& segments) {
  sort_runs(segments, [](const Load::Segment& segment) { return get_sort_key(segment.route); });
  segments_.reserve(segments.size());
  for (const Load::Segment& segment : segments) {
    if (segment.route.port == Port::cores) work_ += Work{segment.amount - segment.copy_amount};
    copy_work_ += Work{segment.copy_amount};
    if (segments_.empty() || segments_.back().route != segment.route) {
      segments_.push_back({segment});
      continue;
    }
    segments_.back().amount += segment.amount;
    segments_.back().copy_amount += segment.copy_amount;
    segments_.back().longest_thread = std::max(segments_.back().longest_thread, segment.longest_thread);
    segments_.back().longest_copy = std::max(segments_.back().longest_copy, segment.longest_copy);
  }
  for (Segment& segment : segments_) {
    if (segment.copy_amount == 0) continue;
    const double job_amount = segment.amount - segment.copy_amount;
    segment.longest_thread =
        job_amount > 0 ? segment.longest_thread * segment.amount / job_amount : segment.longest_copy;
  }
  is_multi_node_ =
      std::ranges::count_if(segments_, [](const Segment& segment) { return segment.longest_thread > 0; }) > 1;
}

// A flow gets one share of the cores per busy thread, and of each disk and NIC per stream. A NIC's share is
// split among its peers in proportion to bytes, and likewise on the uplink.
void Flow::assign_weights(double streams) {
  for (auto first = segments_.begin(); first != segments_.end();) {
    std::array<double, to_index(Port::uplink_in) + 1> totals{};
    auto last = first;
    for (; last != segments_.end() && last->route.host == first->route.host; ++last)
      totals.at(to_index(last->route.port)) += last->amount;
    totals[to_index(Port::uplink_out)] = totals[to_index(Port::nic_out)];
    totals[to_index(Port::uplink_in)] = totals[to_index(Port::nic_in)];
    for (; first != last; ++first) {
      const double per_share = first->longest_thread > 0 ? first->longest_thread
                                                         : totals.at(to_index(first->route.port)) / streams;
      first->weight = std::max(min_weight, first->amount / per_share);
    }
  }
}

// Drops the segments that no link limits, and merges those that cross the same rack uplink.
void Flow::route_segments() {
  RateAllocator& allocator = manager_.get_allocator();
  std::array<Segment*, 2> uplinks{};
  auto output = segments_.begin();
  for (Segment& segment : segments_) {
    if (!allocator.bind_route(segment.request, segment.route)) continue;
    if (segment.route.port >= Port::uplink_out) {
      Segment*& previous = uplinks.at(segment.route.port == Port::uplink_in ? 1 : 0);
      if (previous != nullptr && RateAllocator::get_links(previous->request).front() ==
                                     RateAllocator::get_links(segment.request).front()) {
        previous->amount += segment.amount;
        previous->weight += segment.weight;
        continue;
      }
      previous = &*output;
    }
    *output++ = segment;
  }
  segments_.erase(output, segments_.end());
}

void Flow::compute_duration() {
  double seconds = duration_floor_.value();
  for (const Segment& segment : segments_) {
    seconds = std::max(seconds, segment.longest_thread / kernel_.get_hosts()[segment.route.host].cpu_factor /
                                    manager_.solver_.get_topology().get_core_speed(segment.route.host));
    for (const LinkId link : RateAllocator::get_links(segment.request)) {
      manager_.link_totals_[link] += segment.amount;
      seconds = std::max(seconds, manager_.link_totals_[link] / manager_.solver_.get_capacity(link));
    }
  }
  for (const Segment& segment : segments_) {
    for (const LinkId link : RateAllocator::get_links(segment.request)) manager_.link_totals_[link] = 0;
  }
  duration_ = Seconds{seconds};
}

Fraction Flow::get_uncontended_progress() const {
  return duration_.is_positive() ? std::min(to_, from_ + (kernel_.now() - started_at_) / get_min_duration())
                                 : to_;
}

Fraction Flow::get_segment_progress(const Segment& segment) const {
  if (segment.request.is_contended())
    return to_ - manager_.get_allocator().get_remaining_request_amount(segment.request) / segment.amount;
  return segment.request.is_open() ? get_uncontended_progress() : to_;
}

Fraction Flow::get_progress() const {
  if (!progressing_) return from_;
  Fraction reached = get_uncontended_progress();
  if (contended_count_ > 0) {
    for (const Segment& segment : segments_) {
      if (segment.request.is_contended()) reached = std::min(reached, get_segment_progress(segment));
    }
  }
  return std::max(reached, from_);
}

void Flow::start_progress(bool allow_exclusive) {
  progressing_ = true;
  started_at_ = kernel_.now();
  if (unmetered_ == 0) unmetered_since_ = started_at_;
  timer_.schedule_after(get_min_duration() * (to_ - from_), [this] { handle_timer_expiry(); });
  manager_.handle_flow_start(*this);
  if (segments_.empty() || to_ <= from_ || (allow_exclusive && manager_.try_run_exclusively(*this))) return;
  for (Segment& segment : segments_) {
    manager_.get_allocator().open_request(segment.request, *this,
                                          {started_at_, segment.amount * (to_ - from_),
                                           segment.amount / get_min_duration().value(), segment.weight});
  }
  has_requests_ = true;
  ++manager_.requesting_count_;
  if (is_multi_node_) schedule_realignment();
}

void Flow::handle_timer_expiry() {
  if (contended_count_ == 0) {
    complete_work();
    return;
  }
  for (Segment& segment : segments_) {
    if (segment.request.is_open() && !segment.request.is_contended())
      manager_.get_allocator().release_request(segment.request);
  }
}

void Flow::handle_completion() {
  if (--contended_count_ == 0 && !timer_.is_set()) complete_work();
}

void Flow::stop_progress() {
  if (progressing_) stop_at_progress(get_progress());
}

void Flow::release_requests() {
  if (!std::exchange(has_requests_, false)) return;
  alignment_timer_.cancel();
  contended_count_ = 0;
  --manager_.requesting_count_;
  for (Segment& segment : segments_) {
    if (segment.request.is_open()) manager_.get_allocator().release_request(segment.request);
  }
}

// Compute before and after a pause is metered as one interval, so that a pause has no per-node cost.
void Flow::stop_at_progress(Fraction reached) {
  if (FlowObserver* observer = manager_.observer_)
    observer->handle_progress(*this, started_at_, reached - from_);
  unmetered_ += std::max(0.0, reached - from_);
  from_ = reached;
  progressing_ = false;
  timer_.cancel();
  release_requests();
  manager_.handle_flow_stop(*this);
  if (!paused_) meter_work();
}

void Flow::meter_work() {
  const Fraction fraction = std::exchange(unmetered_, 0);
  if (fraction == 0) return;
  if (protected_job_ && copy_work_.is_positive())
    kernel_.record_event(event::CopyComputed{*protected_job_, unmetered_since_, copy_work_ * fraction});
  for (const Segment& segment : segments_) {
    const Work work{segment.amount - segment.copy_amount};
    if (segment.route.port != Port::cores || !work.is_positive()) continue;
    kernel_.record_event(event::WorkComputed{segment.route.host, unmetered_since_, work * fraction,
                                             unit_.value_or(WorkUnit{})});
  }
  if (work_.is_positive() || !unit_) return;
  for (const Endpoint endpoint : endpoints_) {
    if (endpoint.role == ProcessRole::worker && kernel_.cluster().is_machine(endpoint.host))
      kernel_.record_event(event::DataTransferred{endpoint.host, unmetered_since_, unit_->job});
  }
}

void Flow::track_pause(bool paused) {
  if (paused == paused_since_.has_value()) return;
  const std::optional<Seconds> since =
      std::exchange(paused_since_, paused ? std::optional{kernel_.now()} : std::nullopt);
  if (!since || *since == kernel_.now() || !work_.is_positive()) return;
  kernel_.record_event(
      event::WorkPaused{unit_.value_or(WorkUnit{}).job, *since, to_core_time(work_) / get_min_duration()});
}

void Flow::complete_work() {
  stop_at_progress(to_);
  completed_ = true;
  notification_timer_.cancel();
  timer_.schedule_after(latency_, std::move(callbacks_.on_done));
}

void Flow::set_paused(bool paused) {
  paused_ = paused;
  if (!completed_) start_or_stop_progress();
}

void Flow::set_throttle(Seconds duration) {
  if (duration == throttle_) return;
  stop_progress();
  throttle_ = duration;
  update_state();
}

void Flow::realign_segments() {
  if (contended_count_ == 0) return;
  const Fraction slowest = get_progress();
  const auto is_aligned = [&](const Segment& segment) {
    return get_segment_progress(segment) - slowest < negligible_lead;
  };
  if (std::ranges::all_of(segments_, is_aligned)) return;
  stop_progress();
  start_progress();
}

void Flow::schedule_realignment() {
  const Seconds delay = std::max(get_min_duration(), kernel_.now() - started_at_) / alignment_checks;
  alignment_timer_.schedule_after(std::max(delay, 0.01_s), [this] {
    schedule_realignment();
    realign_segments();
  });
}

// All workers must reach each other and the store; a DataNode must reach only its transfer peers.
bool Flow::is_partitioned() const {
  const Hosts& hosts = kernel_.get_hosts();
  if (!hosts.has_partition()) return false;
  std::vector<NodeId> mesh;
  for (const Endpoint endpoint : endpoints_) {
    if (endpoint.role == ProcessRole::worker || !kernel_.cluster().is_machine(endpoint.host))
      mesh.push_back(endpoint.host);
  }
  return !hosts.are_all_connected(mesh) || std::ranges::any_of(connections_, [&](const auto& connection) {
    return !hosts.is_connected(connection.first, connection.second);
  });
}

bool Flow::is_blocked_by_fault() const {
  const Hosts& hosts = kernel_.get_hosts();
  return state_lost_ || is_partitioned() || std::ranges::any_of(endpoints_, [&](Endpoint endpoint) {
           return hosts.probe_endpoint(endpoint.host, endpoint) != ConnectionResult::accepted;
         });
}

void Flow::update_state() {
  if (completed_) return;
  const bool was_blocked = std::exchange(blocked_, is_blocked_by_fault());
  if (blocked_ != was_blocked) notify_owner();
  start_or_stop_progress();
}

void Flow::start_or_stop_progress() {
  track_pause(paused_ && !blocked_);
  if (blocked_ || paused_ || throttle_.is_unlimited()) {
    stop_progress();
    if (blocked_) meter_work();
  } else if (!progressing_) {
    start_progress();
  }
}

void Flow::notify_owner() {
  notification_timer_.cancel();
  if (const Callback& callback = blocked_ ? callbacks_.on_blocked : callbacks_.on_unblocked)
    notification_timer_.schedule_after(0_s, callback);
}

void Flow::handle_host_change(NodeId host, const HostState& before) {
  auto endpoint = std::lower_bound(endpoints_.begin(), endpoints_.end(), Endpoint{host, ProcessRole::worker});
  if (endpoint == endpoints_.end() || endpoint->host != host) return;
  const HostState& state = kernel_.get_hosts()[host];
  for (; endpoint != endpoints_.end() && endpoint->host == host; ++endpoint) {
    state_lost_ |= endpoint->role == ProcessRole::worker ? state.incarnation != before.incarnation
                                                         : state.disk_generation != before.disk_generation;
  }
  if (completed_) return;
  if (state.cpu_factor != before.cpu_factor || state.disk_factor != before.disk_factor ||
      state.network_factor != before.network_factor) {
    stop_progress();
    compute_duration();
  }
  update_state();
  if (blocked_) notify_owner();
}

}  // namespace faultline
