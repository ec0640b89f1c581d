#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <queue>
#include <utility>

#include "tests/chaos/harness/observers.hpp"
#include "tests/support/records.hpp"

namespace faultline::chaos {
namespace {

bool is_alive(const Cluster& cluster, const HostState& state, Endpoint endpoint) {
  const bool is_datanode = endpoint.role == ProcessRole::datanode && cluster.is_machine(endpoint.host);
  return state.condition < (is_datanode ? HostCondition::crashed : HostCondition::hung);
}

InvariantViolation check_flow_hosts(const Cluster& cluster, const RunObservation::ObservedFlow& flow,
                                    const RunObservation::Epoch& epoch) {
  const auto is_partitioned = [&](NodeId a, NodeId b) { return epoch.partitioned_pairs.contains({a, b}); };
  for (const auto& [route, amount] : flow.demands) {
    const ProcessRole role = route.port == Port::cores ? ProcessRole::worker : ProcessRole::datanode;
    if (!is_alive(cluster, epoch.hosts[route.host], {route.host, role}))
      return cluster.get_host_name(route.host) +
             (role == ProcessRole::worker ? " computed" : " moved bytes") + " while it was out";
    if (route.peer && is_partitioned(route.host, *route.peer))
      return cluster.get_host_name(route.host) + " sent across a partition";
  }
  for (const Endpoint endpoint : flow.endpoints) {
    if (!is_alive(cluster, epoch.hosts[endpoint.host], endpoint))
      return cluster.get_host_name(endpoint.host) + " took part in work while it was out";
    if (epoch.partitioned_pairs.empty() || endpoint.role != ProcessRole::worker) continue;
    for (const Endpoint other : flow.endpoints) {
      if (other.role == ProcessRole::worker && is_partitioned(endpoint.host, other.host))
        return cluster.get_host_name(endpoint.host) + " worked with a peer across a partition";
    }
  }
  return std::nullopt;
}

/// Converts a time to how long a resource would need, at full speed, for all the work it could do by then.
class FullSpeedClock {
 public:
  FullSpeedClock() = default;
  FullSpeedClock(const RunObservation& observation, NodeId host, double HostState::* factor) {
    for (const RunObservation::Epoch& epoch : observation.epochs) {
      if (const double speed = epoch.hosts[host].*factor; speed != intervals_.back().speed)
        intervals_.push_back({epoch.since, convert_time(epoch.since), speed});
    }
  }

  Seconds convert_time(Seconds time) const {
    const SpeedInterval& interval =
        *(std::ranges::upper_bound(intervals_, time, {}, &SpeedInterval::since) - 1);
    return interval.before + (time - interval.since) * interval.speed;
  }

 private:
  struct SpeedInterval {
    Seconds since;
    Seconds before;
    double speed;
  };
  std::vector<SpeedInterval> intervals_{{0_s, 0_s, 1}};
};

/// One use of a link, in the time of its FullSpeedClock.
struct Reservation {
  Seconds start;
  Seconds deadline;
  Seconds length;
};

/// The solver's precision.
constexpr Seconds time_tolerance = 1e-6_s;
constexpr Fraction rate_tolerance = 1e-6;

Reservation make_reservation(const FullSpeedClock& clock, const RunObservation::ProgressInterval& interval,
                             double amount, double rate) {
  return {clock.convert_time(interval.since), clock.convert_time(interval.until) + time_tolerance,
          Seconds{amount * interval.fraction / rate * (1 - rate_tolerance)}};
}

/// Schedules earliest deadline first, which meets all deadlines if any way of sharing the link does.
std::optional<Seconds> find_missed_deadline(std::vector<Reservation>& reservations) {
  std::ranges::sort(reservations, {}, &Reservation::start);
  const auto has_later_deadline = [](const Reservation* a, const Reservation* b) {
    return a->deadline > b->deadline;
  };
  std::priority_queue<Reservation*, std::vector<Reservation*>, decltype(has_later_deadline)> waiting;
  Seconds now;
  for (auto next = reservations.begin(); next != reservations.end() || !waiting.empty();) {
    if (waiting.empty()) now = std::max(now, next->start);
    while (next != reservations.end() && next->start <= now) waiting.push(&*next++);
    Reservation& current = *waiting.top();
    if (now + current.length > current.deadline) return current.deadline;
    if (next != reservations.end() && next->start < now + current.length) {
      current.length -= next->start - now;
      now = next->start;
    } else {
      now += current.length;
      waiting.pop();
    }
  }
  return std::nullopt;
}

}  // namespace

InvariantViolation check_dead_hosts(const RunObservation& observation) {
  for (const RunObservation::ProgressInterval& interval : observation.intervals) {
    for (const RunObservation::Epoch& epoch : observation.find_epochs(interval)) {
      if (InvariantViolation violation =
              check_flow_hosts(observation.scenario->cluster, observation.flows[interval.flow_index], epoch))
        return std::format("{}, at {} s", *violation, std::max(epoch.since, interval.since).value());
    }
  }
  return std::nullopt;
}

InvariantViolation check_dead_work(const RunObservation& observation) {
  struct Position {
    Fraction reached;
    Seconds since;  ///< when it last started to progress
  };
  const auto deployments = get_events<event::DeploymentStarted>(observation.event_log);
  std::vector<Fraction> done(observation.flows.size());
  std::map<std::pair<WorkUnit, NodeId>, Position> positions;
  for (const RunObservation::ProgressInterval& interval : observation.intervals) {
    const RunObservation::ObservedFlow& flow = observation.flows[interval.flow_index];
    const Fraction from = flow.from + done[interval.flow_index];
    done[interval.flow_index] += interval.fraction;
    for (const auto& [route, amount] : flow.demands) {
      if (route.port != Port::cores || !flow.unit || interval.until <= interval.since) continue;
      const Position now{from + interval.fraction, interval.since};
      const Position before =
          std::exchange(positions.try_emplace({*flow.unit, route.host}, now).first->second, now);
      const auto get_incarnation = [&, node = route.host](Seconds time) {
        return observation.find_epoch(time).hosts[node].incarnation;
      };
      if (std::abs(before.reached - from) > 1e-12 ||
          get_incarnation(before.since) == get_incarnation(now.since))
        continue;
      const auto is_between = [&](const auto& deployment) {
        return deployment.job == flow.unit->job && deployment.time > before.since &&
               deployment.time <= now.since;
      };
      if (std::ranges::any_of(deployments, is_between)) continue;
      return std::format("work that had died on {} went on at {} s",
                         observation.scenario->cluster.get_host_name(route.host), now.since.value());
    }
  }
  return std::nullopt;
}

InvariantViolation check_bandwidth(const RunObservation& observation) {
  const Cluster& cluster = observation.scenario->cluster;
  const Topology topology{cluster};
  const IdVector<LinkId, double>& rates = topology.get_nominal_capacities();
  IdVector<LinkId, FullSpeedClock> clocks(rates.size());
  for (const NodeId host : IdRange<NodeId>{cluster.get_host_count()}) {
    clocks[topology.get_link(host, Port::cores)] = {observation, host, &HostState::cpu_factor};
    clocks[topology.get_link(host, Port::disk)] = {observation, host, &HostState::disk_factor};
    for (const Port port : {Port::nic_out, Port::nic_in})
      clocks[topology.get_link(host, port)] = {observation, host, &HostState::network_factor};
  }

  IdVector<LinkId, std::vector<Reservation>> reservations(rates.size());
  IdVector<LinkId, Route> users(rates.size());
  for (const RunObservation::ProgressInterval& interval : observation.intervals) {
    for (const auto& [route, amount] : observation.flows[interval.flow_index].demands) {
      const Path path = topology.find_path(route);
      for (const LinkId link : path.get_links()) {
        reservations[link].push_back(make_reservation(clocks[link], interval, amount, rates[link]));
        users[link] = route;
        if (route.port != Port::cores) continue;
        const Reservation thread =
            make_reservation(clocks[link], interval, amount, topology.get_core_speed(route.host));
        if (thread.start + thread.length > thread.deadline) {
          return std::format("a thread on {} beat its core by {} s", cluster.get_host_name(route.host),
                             interval.until.value());
        }
      }
    }
  }
  for (const LinkId link : rates.get_ids()) {
    if (const std::optional<Seconds> missed = find_missed_deadline(reservations[link])) {
      return std::format(
          "link {}, which {} uses as its port {}, beat its rate in its first {} s at full speed",
          to_index(link), cluster.get_host_name(users[link].host), to_index(users[link].port),
          missed->value());
    }
  }
  return std::nullopt;
}

}  // namespace faultline::chaos
