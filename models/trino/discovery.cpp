#include "models/trino/discovery.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/world/connection.hpp"

namespace faultline::trino {
namespace {

constexpr Seconds refresh_interval = 5_s;
/// The lifetime of a worker's announcement.
constexpr Seconds announcement_ttl = 30_s;
/// The time constant of the exponentially decaying average of failed pings.
constexpr Seconds ping_decay_time = 60_s;
/// The next ping follows a fault after half an interval, and its failure is counted one interval later.
constexpr double pings_until_counted = 1.5;
/// A refresh does not poll a worker whose last poll ended more recently than this.
constexpr Seconds min_poll_interval = 1_s;
/// Each refresh delays the next by its own duration, so a timeout that is due at the same time comes first.
constexpr Seconds refresh_drift = 0.001_s;

/// Before release 477: a worker is listed while few of its recent pings failed (HeartbeatFailureDetector).
/// Pings are computed, not simulated.
class PingMonitor final : public WorkerMonitor {
 public:
  using WorkerMonitor::WorkerMonitor;

  void update_worker() override {
    const Config& config = get_context().config;
    const ConnectionResult before = std::exchange(response_, probe_worker());
    if (response_ == ConnectionResult::accepted && before != ConnectionResult::accepted) {
      // A new process has no history of failed pings.
      const bool is_new = acknowledge_crash() || before == ConnectionResult::refused;
      const Fraction failure_ratio =
          is_new ? 0 : -std::expm1(-std::max(0_s, now() - failing_since_) / ping_decay_time);
      const Seconds decay_delay =
          ping_decay_time * std::log(std::max(1.0, failure_ratio / config.ping_threshold));
      schedule_change(true, now() + decay_delay + config.warm_up);
    } else if (response_ != ConnectionResult::accepted && before == ConnectionResult::accepted) {
      failing_since_ = now() + compute_ping_delay() + config.ping_interval * pings_until_counted;
      schedule_change(false, std::min(failing_since_ - ping_decay_time * std::log1p(-config.ping_threshold),
                                      now() + announcement_ttl));
    }
  }

 private:
  Seconds compute_ping_delay() const {
    if (response_ == ConnectionResult::refused) return 0_s;
    // A frozen process accepts ping connections, so it stays listed until its announcement expires.
    if (response_ == ConnectionResult::frozen) return Seconds::make_unlimited();
    const World& world = get_context().world;
    return compute_connect_failure_delay(world, world.cluster().get_master(), get_node(),
                                         get_context().config.connect_timeout);
  }

  void schedule_change(bool listed, Seconds time) {
    timer_.cancel();
    if (listed != is_listed())
      timer_.schedule_at(get_context().refreshes.get_next_tick(time), [this, listed] { set_listed(listed); });
  }

  ConnectionResult response_ = probe_worker();
  Seconds failing_since_ = -Seconds::make_unlimited();  ///< when its pings began to count as failed
  Timer timer_{get_context().world.get_clock()};
};

/// From release 477: each refresh sends a poll, and lists the worker if its last completed poll succeeded
/// (CoordinatorNodeManager, RemoteNodeState). Only polls that can change the list are simulated.
class PollMonitor final : public WorkerMonitor {
 public:
  using WorkerMonitor::WorkerMonitor;

  void update_worker() override {
    const bool was_pending = timeout_timer_.is_set() || is_later_poll_pending();
    response_ = probe_worker();
    if (was_pending && is_response_immediate()) complete_poll(response_ == ConnectionResult::accepted);
    schedule_refresh();
  }

 private:
  bool is_response_immediate() const {
    return response_ == ConnectionResult::accepted || response_ == ConnectionResult::refused;
  }

  // An inactive worker is polled until twice the announcement's lifetime has passed. A frozen process answers
  // the poll that is pending when it resumes.
  bool is_later_poll_pending() const {
    if (is_active_ || response_ != ConnectionResult::frozen || now() > poll_time_ + announcement_ttl * 2)
      return false;
    const Seconds timeout = get_context().config.poll_timeout;
    const Seconds period = refresh_interval * std::ceil((timeout + min_poll_interval) / refresh_interval);
    return now() - PeriodicSchedule{poll_time_, period}.get_last_tick(now()) < timeout;
  }

  void complete_poll(bool is_active) {
    timeout_timer_.cancel();
    is_active_ = is_active;
    schedule_refresh();
  }

  void schedule_refresh() {
    const bool needs_poll =
        !timeout_timer_.is_set() && is_active_ != (response_ == ConnectionResult::accepted);
    if ((needs_poll || is_active_ != is_listed()) && !refresh_timer_.is_set())
      refresh_timer_.schedule_at(get_context().refreshes.get_next_tick(now()), [this] { refresh_worker(); });
  }

  void refresh_worker() {
    set_listed(is_active_);
    if (timeout_timer_.is_set()) return;
    if (is_response_immediate()) {
      complete_poll(response_ == ConnectionResult::accepted);
    } else if (is_active_) {
      // The request uses the connection of earlier polls, so only its timeout ends it.
      poll_time_ = now();
      timeout_timer_.schedule_after(get_context().config.poll_timeout - refresh_drift,
                                    [this] { complete_poll(false); });
    }
  }

  ConnectionResult response_ = probe_worker();
  bool is_active_ = is_listed();                    ///< the result of the last completed poll
  Seconds poll_time_ = -Seconds::make_unlimited();  ///< of the first poll that got no response
  Timer refresh_timer_{get_context().world.get_clock()};
  Timer timeout_timer_{get_context().world.get_clock()};
};

}  // namespace

void WorkerMonitor::set_listed(bool is_listed) {
  if (std::exchange(is_listed_, is_listed) != is_listed) context_.on_change(get_node(), is_listed);
}

Discovery::WorkerWait::WorkerWait(const Discovery& discovery, Callback on_timeout)
    : timer_(discovery.context_.world.get_clock()) {
  if (discovery.has_workers()) return;
  timer_.schedule_after(
      discovery.context_.config.worker_wait,
      [&discovery, change_count = discovery.change_count_, on_timeout = std::move(on_timeout)] {
        if (discovery.change_count_ == change_count) on_timeout();
      });
}

Discovery::Discovery(World& world, const Config& config, const ChangeCallback& on_change)
    : context_{world,
               config,
               {refresh_interval * world.get_random().derive_stream("trino discovery").draw_fraction(),
                refresh_interval},
               [this, on_change](NodeId node, bool listed) {
                 listed_count_ += listed ? 1 : -1;
                 ++change_count_;
                 on_change(node, listed);
               }},
      subscription_(world.get_hosts(), [this, &world](NodeId host, const HostState& /*before*/) {
        if (world.cluster().is_machine(host)) monitors_[to_index(host)]->update_worker();
        if (host != world.cluster().get_master()) return;
        for (const auto& monitor : monitors_) monitor->update_worker();
      }) {
  for (const NodeId node : world.cluster().get_machines()) {
    if (config.polls_nodes()) {
      monitors_.push_back(std::make_unique<PollMonitor>(context_, node));
    } else {
      monitors_.push_back(std::make_unique<PingMonitor>(context_, node));
    }
    listed_count_ += monitors_.back()->is_listed() ? 1 : 0;
    on_change(node, monitors_.back()->is_listed());
  }
}

}  // namespace faultline::trino
