#include "models/spark/block_fetch.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/world/connection.hpp"

namespace faultline::spark {
namespace {

/// After a failed connection, an executor attempts no other to that address for this part of the retry wait.
constexpr Fraction fail_fast_share = 0.95;
/// The default of spark.reducer.maxSizeInFlight.
constexpr Bytes max_bytes_in_flight = 48_MiB;

}  // namespace

BlockFetch::BlockFetch(const Application& application, ExecutorId executor,
                       std::shared_ptr<Locations> locations, FetchSpec spec, Random order, EndCallback on_end)
    : world_(application.world),
      config_(application.config),
      executors_(application.executors),
      executor_(executor),
      locations_(std::move(locations)),
      share_(spec.share),
      input_size_(compute_input_size(spec.single_source)),
      min_duration_(spec.compute_time *
                    (1 - max_bytes_in_flight / std::max(input_size_, max_bytes_in_flight))),
      share_in_flight_(compute_share_in_flight(spec.single_source)),
      order_(order),
      on_end_(std::move(on_end)) {
  reset_connections();
  if (spec.single_source) {
    queue_.push_back({*spec.single_source});
    send_requests();
    return;
  }
  // The shuffle tracks host faults, but not an executor that has exited on a healthy host.
  for (const OutputId source : locations_->get_orphans(executors_)) {
    if (probe_source(source) == ConnectionResult::refused && log_.is_served(source, node_))
      finish_fetch(source);
    ++orphan_count_;
  }
  fetcher_.emplace(
      locations_->shuffle, node_, share_,
      Fetcher::Callbacks{[this] { send_requests(); }, [this](OutputId source) { queue_source(source); }});
  fetcher_->fetch_batch(min_duration_);
  if (count_requests_per_source() <= 1) return;
  host_subscription_.emplace(world_.get_hosts(), [this](NodeId host, const HostState& /*before*/) {
    changed_hosts_.push_back(host);
    host_timer_.schedule_after(0_s, [this] { handle_host_changes(); });
  });
}

Bytes BlockFetch::compute_input_size(std::optional<OutputId> single_source) const {
  return (single_source ? log_[*single_source].bytes
                        : log_.sum_bytes(OutputId{}, log_.end(), node_).get_total()) *
         share_;
}

// Spark fills each request with whole blocks of one source, up to a fifth of the bytes in flight.
double BlockFetch::count_requests_per_source() const {
  const double request_count = std::min(static_cast<double>(locations_->by_task.size()),
                                        input_size_ / (max_bytes_in_flight / requests_in_flight));
  return request_count / std::max(log_.get_producer_count(), 1);
}

// The earliest end of the next request. A merged batch paces itself.
Seconds BlockFetch::compute_due_time() {
  if (fetcher_ && is_merged()) return start_time_;
  const double request_count = fetcher_ ? log_.get_producer_count() : 1;
  return start_time_ + min_duration_ * std::min(1.0, ++paced_count_ / request_count);
}

// A request that contention has delayed may catch up with its due time.
void BlockFetch::update_throttle(Request& request) {
  const Fraction remaining = request.flow ? 1 - request.flow->get_progress() : 0;
  if (remaining > 0) request.flow->set_throttle(std::max(0_s, request.due_time - world_.now()) / remaining);
}

// Each other node sends one block at a time, within the limit on bytes in flight.
Fraction BlockFetch::compute_share_in_flight(std::optional<OutputId> single_source) const {
  if (!input_size_.is_positive()) return 0;
  const double block_count = single_source ? 1 : static_cast<double>(locations_->by_task.size());
  return std::min(
      {1.0, (world_.cluster().get_node_count() - 1) / block_count, max_bytes_in_flight / input_size_});
}

Fraction BlockFetch::get_progress() const {
  double arrived = fetcher_ ? fetcher_->count_arrived_outputs() : 0;
  for (const Request& request : requests_)
    arrived += request.flow && !request.is_remainder ? request.flow->get_progress() : 0;
  return arrived / (fetcher_ ? std::max(log_.get_producer_count(), 1) : 1);
}

// The replacement of a dead executor listens on a different port.
ConnectionResult BlockFetch::probe_source(OutputId source) const {
  const ConnectionResult response = service_.probe_server(node_, log_.get_host(source));
  if (config_.shuffle_service || response == ConnectionResult::unreachable) return response;
  const bool has_exited = response == ConnectionResult::accepted
                              ? !executors_.is_alive(locations_->holders[source])
                              : !log_.is_intact(source);
  return has_exited ? ConnectionResult::refused : response;
}

ExecutorId BlockFetch::get_connection_key(OutputId source) const {
  const ExecutorId holder = locations_->holders[source];
  return config_.shuffle_service ? executors_.get_on_node(executors_[holder].node).front() : holder;
}

bool BlockFetch::is_connection_open(OutputId source) {
  const Connection& connection = get_connection(source);
  if (connection.failure_time) return false;
  if (connection.response_deadline) return world_.now() < *connection.response_deadline;
  return had_connections_ || world_.now() > start_time_;
}

bool BlockFetch::is_failing_fast(const Connection& connection) const {
  return config_.fetch_retries > 0 && connection.failure_time && *connection.failure_time <= world_.now() &&
         world_.now() < *connection.failure_time + config_.fetch_retry_wait * fail_fast_share;
}

bool BlockFetch::is_failing_fast(OutputId source) const {
  const auto found = connections_.find(get_connection_key(source));
  return found != connections_.end() && is_failing_fast(found->second);
}

// Connections between executors stay open. Those to a shuffle service are closed when idle.
void BlockFetch::reset_connections() {
  const std::optional<Seconds> last_fetch_time =
      std::exchange(executors_[executor_].last_fetch_time, world_.now());
  had_connections_ = !config_.shuffle_service ||
                     (last_fetch_time && world_.now() < *last_fetch_time + config_.get_connection_timeout());
  std::erase_if(connections_, [this](const auto& entry) {
    return service_.probe_server(node_, executors_[entry.first].node) == ConnectionResult::accepted &&
           !is_failing_fast(entry.second);
  });
}

// A source that fails during a merged fetch had been sent its request, if that was among the bytes in flight.
void BlockFetch::queue_source(OutputId source) {
  bool was_sent = false;
  if (is_merged() && world_.now() > start_time_) {
    was_sent = input_size_ * (1 - get_progress()) * order_.draw_fraction() < max_bytes_in_flight;
  }
  queue_.push_back({source, was_sent ? RequestState::sent : RequestState::unsent});
}

// A source's bytes are simulated as one request, but Spark sends all its requests in random order. The source
// is therefore needed until the last of its other requests, which is represented by a request of zero bytes.
void BlockFetch::queue_remainder(OutputId source) {
  const double other_count = count_requests_per_source() - 1;
  const bool is_served = probe_source(source) == ConnectionResult::accepted && log_.is_intact(source);
  if (other_count <= 0 || is_served || fetcher_->is_missing(log_[source].producer)) return;
  Random random = order_.derive_stream("last request", source);
  const Fraction last_position = std::pow(random.draw_fraction(), 1 / other_count);
  if (last_position <= get_progress() || !remainders_.insert(source).second) return;
  const bool was_sent = random.draw_fraction() * log_.get_producer_count() < requests_in_flight;
  queue_.push_back({source, was_sent ? RequestState::sent : RequestState::unsent, true});
}

void BlockFetch::handle_host_changes() {
  for (const NodeId host : std::exchange(changed_hosts_, {})) {
    const bool affects_all_sources = host == node_ && world_.get_hosts().has_partition();
    for (const OutputId source :
         affects_all_sources ? OutputLog::make_range(OutputId{}, log_.end()) : log_.get_host_outputs(host))
      queue_remainder(source);
  }
  send_requests();
}

// No flow observes the exit of an executor on a healthy host.
void BlockFetch::handle_executor_removal() {
  for (auto request = requests_.begin(); request != requests_.end(); ++request) {
    if (request->flow) check_rejection(request);
  }
  if (!fetcher_) return;
  for (const std::vector<OutputId>& orphans = locations_->get_orphans(executors_);
       orphan_count_ < orphans.size(); ++orphan_count_) {
    const OutputId source = orphans[orphan_count_];
    if (probe_source(source) != ConnectionResult::refused || !log_.is_served(source, node_)) continue;
    if (is_merged() && order_.draw_fraction() >= get_progress()) {
      queue_source(source);
    } else {
      queue_remainder(source);
    }
  }
  send_requests();
}

void BlockFetch::send_requests() {
  while (!queue_.empty() && requests_.size() < requests_in_flight) {
    std::swap(queue_[order_.draw_index(queue_.size())], queue_.back());
    requests_.emplace_front(queue_.back().source, queue_.back().state, Timer{world_.get_clock()},
                            queue_.back().is_remainder);
    queue_.pop_back();
    send_request(requests_.begin());
  }
  if (requests_.empty() && (!fetcher_ || fetcher_->is_complete())) finish_fetch(std::nullopt);
}

// Returns whether the request was rejected. A refused or reset connection is retried; a missing file is not.
bool BlockFetch::check_rejection(Handle request) {
  const ConnectionResult response = probe_source(request->source);
  if (response == ConnectionResult::refused) {
    const bool has_connect_failed = request->state < RequestState::sent;
    if (has_connect_failed) get_connection(request->source).failure_time = world_.now();
    retry_request(request, has_connect_failed);
    return true;
  }
  if (response != ConnectionResult::accepted || log_.is_intact(request->source)) return false;
  request->flow.reset();
  request->timer.cancel();
  finish_fetch(request->source);
  return true;
}

void BlockFetch::send_request(Handle request) {
  if (request->state < RequestState::sent && is_failing_fast(request->source)) {
    retry_request(request, true);
    return;
  }
  if (check_rejection(request)) return;
  const ConnectionResult response = probe_source(request->source);
  if (response == ConnectionResult::accepted) connections_.erase(get_connection_key(request->source));
  // A frozen process still accepts connections.
  const bool is_connected = response != ConnectionResult::unreachable || is_connection_open(request->source);
  request->state = is_connected ? RequestState::sent : RequestState::connecting;
  if (!is_connected) await_connection(request);

  const NodeId host = log_.get_host(request->source);
  const Bytes bytes = request->is_remainder ? Bytes{} : log_[request->source].bytes;
  Load load(world_.cluster());
  service_.add_read(load, host, node_, bytes * share_);
  if (!request->is_remainder) request->due_time = compute_due_time();
  // A zero-byte flow to a DataNode would not be blocked by a partition.
  if (!bytes.is_positive()) load.add_transfer(service_.get_server(host), {node_}, Bytes{1});
  const auto on_done = [this, request] {
    if (check_rejection(request)) return;
    if (request->is_remainder) {
      remainders_.erase(request->source);
    } else if (fetcher_) {
      fetcher_->mark_fetched(log_[request->source].producer);
    }
    requests_.erase(request);
    for (Request& other : requests_) update_throttle(other);
    send_requests();
  };
  const auto on_change = [this, request] {
    if (!check_rejection(request)) await_response(request);
  };
  request->flow.emplace(world_, std::move(load), ProgressRange{},
                        Flow::Callbacks{on_done, on_change, on_change});
  update_throttle(*request);
}

// An executor makes one connection attempt to an address at a time. Its other requests wait for the result.
void BlockFetch::await_connection(Handle request) {
  std::optional<Seconds>& failure_time = get_connection(request->source).failure_time;
  if (failure_time > world_.now()) {
    request->timer.schedule_at(*failure_time, [this, request] { send_request(request); });
    return;
  }
  const Seconds timeout = config_.connection_creation_timeout.value_or(config_.get_connection_timeout());
  failure_time =
      world_.now() + compute_connect_failure_delay(world_, node_, log_.get_host(request->source), timeout);
  request->timer.schedule_at(*failure_time, [this, request] { retry_request(request, true); });
}

// Every request resets the timeout of the shared connection, and all requests fail together when it expires.
void BlockFetch::await_response(Handle request) {
  const ConnectionResult response = probe_source(request->source);
  if (response == ConnectionResult::accepted) {
    if (std::exchange(request->state, RequestState::sent) != RequestState::sent)
      connections_.erase(get_connection_key(request->source));
    request->timer.cancel();
    return;
  }
  if (request->state == RequestState::timing_out ||
      (request->state == RequestState::connecting && response == ConnectionResult::unreachable))
    return;
  request->state = RequestState::timing_out;
  get_connection(request->source) = {.response_deadline = world_.now() + config_.get_connection_timeout()};
  check_timeout(request);
}

void BlockFetch::check_timeout(Handle request) {
  const Seconds deadline = get_connection(request->source).response_deadline.value_or(0_s);
  if (deadline > world_.now()) {
    request->timer.schedule_at(deadline, [this, request] { check_timeout(request); });
  } else {
    retry_request(request, false);
  }
}

// An executor that cannot connect to another queries the driver, and retries only if that one is active.
void BlockFetch::retry_request(Handle request, bool has_connect_failed) {
  request->flow.reset();
  request->timer.cancel();
  request->state = RequestState::unsent;
  const bool is_known_dead = has_connect_failed && !config_.shuffle_service &&
                             executors_.is_connected(executor_) &&
                             !executors_.is_active(locations_->holders[request->source]);
  if (is_known_dead || request->retries++ == config_.fetch_retries) {
    finish_fetch(request->source);
  } else {
    request->timer.schedule_after(config_.fetch_retry_wait, [this, request] { send_request(request); });
  }
}

void BlockFetch::finish_fetch(std::optional<OutputId> failed) {
  if (end_timer_.is_set()) return;
  executors_[executor_].last_fetch_time = world_.now();
  const auto holder = failed.transform([this](OutputId source) { return locations_->holders[source]; });
  end_timer_.schedule_after(0_s, [on_end = on_end_, holder] { on_end(holder); });
}

}  // namespace faultline::spark
