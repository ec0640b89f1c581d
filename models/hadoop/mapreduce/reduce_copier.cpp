#include "models/hadoop/mapreduce/reduce_copier.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "sim/world/connection.hpp"

namespace faultline::mapreduce {

ReduceCopier::ReduceCopier(World& world, const JobConfig& config, TrackerLink& link, NodeId node,
                           const LaunchAction& launch, Callbacks callbacks)
    : world_(world),
      config_(config),
      link_(link),
      node_(node),
      job_(launch.id.job),
      share_((*launch.job)[launch.task].share),
      service_(launch.shuffle->get_service()),
      log_(launch.shuffle->get_log()),
      callbacks_(std::move(callbacks)),
      order_(world.get_random().derive_stream("fetch order", launch.id.job, launch.id.attempt)),
      fetcher_(*launch.shuffle, node, share_,
               {[this] { update_state(); }, [this](OutputId output) { enqueue_output(output); }}) {}

ReduceCopier::FetchRank ReduceCopier::get_rank(NodeId host) const {
  const std::size_t count = world_.cluster().get_machine_count();
  const std::size_t position = order_.derive_stream(host).draw_index(count);
  return static_cast<FetchRank>(position * count + (to_index(host) + count - to_index(node_)) % count);
}

// A new YARN reducer reads the map completion events one by one. The first event of a host wakes a fetcher if
// one is still idle, which then requests only that output.
bool ReduceCopier::is_among_first_hosts(NodeId host) const {
  std::set<NodeId> hosts;
  for (std::size_t index = 0;
       index < to_index(log_.end()) && std::cmp_less(hosts.size(), config_.parallel_copies); ++index) {
    const auto output = static_cast<OutputId>(index);
    if (log_[output].location) hosts.insert(log_.get_host(output));
  }
  return hosts.contains(host);
}

// The model contacts failed hosts first, whereas a real YARN reducer reaches them in random order. It checks
// its own health at every failure, so this includes the outputs that it would have copied earlier.
int ReduceCopier::estimate_copied_outputs(NodeId host) const {
  const double copied = fetcher_.count_arrived_outputs();
  if (!config_.is_yarn() || !fetcher_.is_receiving() || is_among_first_hosts(host))
    return static_cast<int>(copied);
  double reachable = log_.count_producers_before(log_.end());
  for (const auto& [rank, source] : sources_) reachable -= static_cast<double>(source.outputs.size());
  const auto host_count = static_cast<double>(world_.cluster().get_machine_count());
  const double fetched_hosts =
      std::floor(static_cast<double>(get_rank(host)) / host_count) + 1 - config_.parallel_copies;
  const double first_outputs = std::min<double>(reachable, config_.parallel_copies);
  return static_cast<int>(
      std::max(copied, first_outputs + reachable * std::max(0.0, fetched_hosts) / host_count));
}

void ReduceCopier::update_state() {
  if (fetcher_.is_complete()) {
    end_timer_.schedule_after(0_s, callbacks_.on_done);
    return;
  }
  if (receiving_ && !fetcher_.is_receiving()) {
    receiving_ = false;
    idle_since_ = world_.now();
  }
  connect_sources();
  schedule_poll();
}

// Map completion events arrive with the tracker's heartbeats. A copier with no events sleeps, unless copies
// are in progress.
void ReduceCopier::schedule_poll() {
  if (poll_timer_.is_set() || !fetcher_.can_fetch() || count_stalled_copies() >= config_.parallel_copies)
    return;
  const Seconds now = world_.now();
  const bool became_idle = now == idle_since_;
  const std::optional<Seconds> heartbeat =
      link_.get_next_heartbeat(node_, became_idle ? last_poll_.value_or(now) : now);
  if (!heartbeat) return;
  Seconds time = last_poll_ || !became_idle ? *heartbeat : now;
  if (time > now && connection_count_ == 0 && config_.copier_sleep.is_positive())
    time = PeriodicSchedule{idle_since_, config_.copier_sleep}.get_next_tick(time);
  poll_timer_.schedule_at(time, [this] {
    if (!link_.get_next_heartbeat(node_, world_.now())) return;
    last_poll_ = world_.now();
    if (!first_poll_) first_poll_ = last_poll_;
    receiving_ = true;
    fetcher_.fetch_batch();
  });
}

int ReduceCopier::count_stalled_copies() const {
  if (connection_count_ < config_.parallel_copies) return 0;
  return static_cast<int>(std::ranges::count_if(std::views::values(sources_), [](const Source& source) {
    return source.state == Source::State::connected && (!source.flow || source.flow->is_blocked());
  }));
}

void ReduceCopier::enqueue_output(OutputId output) {
  const NodeId host = log_.get_host(output);
  const auto [entry, is_new] = sources_.try_emplace(get_rank(host), world_, node_, host);
  Source& source = entry->second;
  if (is_new)
    source.requests_one_output =
        config_.is_yarn() && first_poll_ == world_.now() && is_among_first_hosts(host);
  source.outputs.push_back(output);
  if (source.state == Source::State::idle) ready_.insert(get_rank(host));
}

void ReduceCopier::connect_sources() {
  while (connection_count_ < config_.parallel_copies && !ready_.empty()) {
    const FetchRank rank = ready_.extract(ready_.begin()).value();
    Source& source = sources_.at(rank);
    std::erase_if(source.outputs, [this](OutputId output) {
      return log_[output].withdrawn || !fetcher_.is_missing(log_[output].producer);
    });
    if (source.outputs.empty()) {
      sources_.erase(rank);
      continue;
    }
    source.state = Source::State::connected;
    ++connection_count_;
    connect_source(source, 0_s);
  }
}

// Hadoop 1 deducts a whole step from the timeout however soon a connection fails. YARN sleeps for the rest of
// a longer step, during which only a connection that is still pending finds a host that has returned.
ReduceCopier::ConnectStep ReduceCopier::plan_connect_step(NodeId host, ConnectionResult response,
                                                          Seconds remaining) const {
  const Seconds step = std::min(30_s, remaining);
  const Seconds delay =
      response == ConnectionResult::refused ? 0_s : compute_connect_failure_delay(world_, node_, host, step);
  if (!config_.is_yarn() || delay == step) return {delay, step};
  const Seconds yarn_step = std::min(60_s, remaining);
  return {yarn_step, yarn_step};
}

void ReduceCopier::connect_source(Source& source, Seconds elapsed) {
  const auto schedule_failure = [&](FetchError error) {
    source.timer.schedule_after(0_s, [this, &source, error] { handle_failure(source, error); });
  };
  const ConnectionResult response = service_.probe_server(node_, source.host);
  const bool should_retry = response == ConnectionResult::unreachable ||
                            (response == ConnectionResult::refused && config_.is_yarn());
  if (should_retry && elapsed < config_.connect_timeout) {
    const ConnectStep step = plan_connect_step(source.host, response, config_.connect_timeout - elapsed);
    source.timer.schedule_after(step.duration, [this, &source, total = elapsed + step.timeout_used] {
      connect_source(source, total);
    });
  } else if (response == ConnectionResult::unreachable || response == ConnectionResult::refused) {
    schedule_failure(response == ConnectionResult::unreachable ? FetchError::silent : FetchError::refused);
  } else if (response == ConnectionResult::accepted && !log_.is_intact(source.outputs.front())) {
    schedule_failure(FetchError::rejected);
  } else {
    copy_outputs(source);
  }
}

void ReduceCopier::copy_outputs(Source& source) {
  source.copy_count = source.outputs.size();
  Bytes bytes;
  for (const OutputId output : source.outputs) bytes += log_[output].bytes * share_;
  Load load(world_.cluster());
  service_.add_read(load, source.host, node_, bytes);
  const auto on_done = [this, &source] {
    if (commit_copied_outputs(source)) {
      disconnect_source(source);
      mark_ready(source);
    } else {
      handle_failure(source, FetchError::read);
    }
  };
  // A dead process resets the connection; with an unreachable or frozen one the read times out.
  const auto on_blocked = [this, &source] {
    const HostState& host = world_.get_hosts()[source.host];
    const bool reset = host.up && !host.frozen && world_.get_hosts().is_connected(node_, source.host) &&
                       !log_.is_intact(source.outputs.front());
    if (!reset && std::exchange(source.timing_out, true)) return;
    source.timer.schedule_after(reset ? 0_s : config_.read_timeout, [this, &source] {
      commit_copied_outputs(source);
      handle_failure(source, FetchError::read);
    });
  };
  const auto on_unblocked = [&source] {
    source.timing_out = false;
    source.timer.cancel();
  };
  source.flow.emplace(world_, std::move(load), ProgressRange{},
                      Flow::Callbacks{on_done, on_blocked, on_unblocked});
}

// Outputs are copied in sequence, so those within the flow's progress are complete. Returns whether all are.
bool ReduceCopier::commit_copied_outputs(Source& source) {
  const Fraction progress = source.flow->get_progress();
  if (progress == 1 && !log_.is_intact(source.outputs.front())) return false;
  const auto arrived =
      static_cast<std::size_t>(std::floor(progress * static_cast<double>(source.copy_count)));
  for (std::size_t copied = 0; copied < arrived; ++copied) {
    fetcher_.mark_fetched(log_[source.outputs.front()].producer);
    failures_.record_success(source.host, source.outputs.front());
    source.outputs.pop_front();
  }
  return arrived == source.copy_count;
}

void ReduceCopier::handle_failure(Source& source, FetchError error) {
  disconnect_source(source);
  const OutputId output = source.outputs.front();
  if (service_.probe_server(node_, source.host) == ConnectionResult::accepted && !log_.is_intact(output) &&
      world_.get_hosts()[source.host].incarnation == log_[output].location.value().generation.incarnation)
    link_.handle_missing_output(source.host, {job_, output});
  for (const int map : std::set<int>(failures_.get_failed_maps())) {
    if (!fetcher_.is_missing(map)) failures_.record_copy(map);
  }
  const ShuffleState state{log_.get_producer_count(), estimate_copied_outputs(source.host), start_time_,
                           fetcher_.get_last_arrival(), world_.now()};
  // Some outputs may have been copied from another host in the meantime.
  std::vector<FetchFailures::PendingOutput> pending;
  for (const OutputId candidate : source.outputs) {
    if (fetcher_.is_missing(log_[candidate].producer)) {
      pending.push_back({candidate, log_[candidate].producer});
    } else if (!config_.is_yarn()) {
      break;
    }
  }
  const std::size_t request_size =
      std::exchange(source.requests_one_output, false) ? 1 : FetchFailures::maps_per_request;
  if (pending.size() > request_size) pending.resize(request_size);
  const FetchFailures::FailureAction action = failures_.record_failure(source.host, pending, error, state);
  for (const OutputId reported : action.reports) callbacks_.on_fetch_failure(reported);
  if (action.should_abort) {
    end_timer_.schedule_after(0_s, callbacks_.on_abort);
    return;
  }
  // YARN puts the outputs of a failed request behind the host's others.
  if (config_.is_yarn() && source.outputs.size() > request_size)
    std::ranges::rotate(source.outputs, source.outputs.begin() + static_cast<std::ptrdiff_t>(request_size));
  source.timer.schedule_after(action.backoff, [this, &source] { mark_ready(source); });
  update_state();
}

void ReduceCopier::disconnect_source(Source& source) {
  source.flow.reset();
  source.timer.cancel();
  source.timing_out = false;
  source.state = Source::State::backing_off;
  if (--connection_count_ == 0) idle_since_ = world_.now();
}

void ReduceCopier::mark_ready(Source& source) {
  source.state = Source::State::idle;
  ready_.insert(get_rank(source.host));
  update_state();
}

}  // namespace faultline::mapreduce
