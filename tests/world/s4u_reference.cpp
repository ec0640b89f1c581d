#include "tests/world/s4u_reference.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <format>
#include <functional>
#include <simgrid/Exception.hpp>
#include <simgrid/s4u.hpp>
#include <string>
// In SimGrid 3.32 this header compiles only after the others.
#include <simgrid/version.h>

#include "tests/support/in_child.hpp"

namespace faultline::s4u_reference {
namespace {

namespace s4u = simgrid::s4u;
using Route = std::vector<s4u::LinkInRoute>;

constexpr double flops_per_core = 1e9;

#if SIMGRID_VERSION < 40000
s4u::NetZone* add_zone(s4u::Engine& /*engine*/) { return s4u::create_full_zone("cluster"); }
s4u::Host* add_host(s4u::NetZone& zone, const std::string& name) {
  return zone.create_host(name, flops_per_core);
}
s4u::Link* add_link(s4u::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.create_link(name, bandwidth);
}
void add_route(s4u::NetZone& zone, s4u::Host* source, s4u::Host* destination, const Route& route) {
  zone.add_route(source->get_netpoint(), destination->get_netpoint(), nullptr, nullptr, route, false);
}
void add_actor(s4u::Host* host, const std::function<void()>& body) {
  s4u::Actor::create("actor", host, body);
}
#else
s4u::NetZone* add_zone(s4u::Engine& engine) { return engine.get_netzone_root()->add_netzone_full("cluster"); }
s4u::Host* add_host(s4u::NetZone& zone, const std::string& name) {
  return zone.add_host(name, flops_per_core);
}
s4u::Link* add_link(s4u::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.add_link(name, bandwidth);
}
void add_route(s4u::NetZone& zone, s4u::Host* source, s4u::Host* destination, const Route& route) {
  zone.add_route(source, destination, route, false);
}
void add_actor(s4u::Host* host, const std::function<void()>& body) { host->add_actor("actor", body); }
#endif

s4u::Engine& create_engine() {
  // CM02 without cross-traffic is plain max-min sharing. AddressSanitizer supports thread contexts.
  std::array<std::string, 5> arguments{"reference", "--log=root.thres:error", "--cfg=network/model:CM02",
                                       "--cfg=network/crosstraffic:0", "--cfg=contexts/factory:thread"};
  std::array<char*, arguments.size() + 1> argv{};
  std::ranges::transform(arguments, argv.begin(), [](std::string& argument) { return argument.data(); });
  int argc = arguments.size();
  return *s4u::Engine::get_instance(&argc, argv.data());
}

std::vector<s4u::Host*> add_racks(s4u::NetZone& zone, const TestCase& test_case) {
  struct DuplexLink {
    s4u::LinkInRoute outbound;
    s4u::LinkInRoute inbound;
  };
  const auto add_duplex_link = [&](const std::string& name, double bandwidth) {
    return DuplexLink{s4u::LinkInRoute{add_link(zone, name + "-out", bandwidth)->seal()},
                      s4u::LinkInRoute{add_link(zone, name + "-in", bandwidth)->seal()}};
  };
  std::vector<s4u::Host*> hosts;
  std::vector<DuplexLink> nics;
  std::vector<DuplexLink> uplinks;
  for (int rack = 0; rack < test_case.rack_count; ++rack) {
    uplinks.push_back(add_duplex_link(std::format("r{}", rack), test_case.uplink_bandwidth));
    for (int slot = 0; slot < test_case.hosts_per_rack; ++slot) {
      const std::string name = std::format("r{}n{}", rack, slot);
      hosts.push_back(add_host(zone, name)->set_core_count(test_case.core_count)->seal());
      nics.push_back(add_duplex_link(name, test_case.nic_bandwidth));
    }
  }
  for (std::size_t source = 0; source < hosts.size(); ++source) {
    for (std::size_t destination = 0; destination < hosts.size(); ++destination) {
      if (source == destination) continue;
      const std::size_t source_rack = source / test_case.hosts_per_rack;
      const std::size_t destination_rack = destination / test_case.hosts_per_rack;
      Route route{nics[source].outbound, nics[destination].inbound};
      if (source_rack != destination_rack)
        route.insert(route.begin() + 1, {uplinks[source_rack].outbound, uplinks[destination_rack].inbound});
      add_route(zone, hosts[source], hosts[destination], route);
    }
  }
  return hosts;
}

/// Adds an actor on `host` that calls `operation` at `start_time`. It fails at once if `peer` is off by then.
void add_operation(s4u::Host* host, const s4u::Host* peer, double start_time, Outcome& outcome,
                   const std::function<void()>& operation) {
  add_actor(host, [=, &outcome] {
    s4u::this_actor::sleep_until(start_time);
    Status status = Status::failed;
    try {
      if (peer->is_on()) {
        operation();
        status = Status::completed;
      }
    } catch (const simgrid::NetworkFailureException&) {
      status = Status::failed;
    } catch (const simgrid::HostFailureException&) {
      status = Status::failed;
    }
    outcome = {status, s4u::Engine::get_clock()};
  });
}

std::vector<Outcome> run_engine(const TestCase& test_case) {
  s4u::Engine& engine = create_engine();
  s4u::NetZone& zone = *add_zone(engine);
  // A failure kills the host's actors, so executions are started and observed from this host.
  s4u::Host* controller = add_host(zone, "controller")->seal();
  const std::vector<s4u::Host*> hosts = add_racks(zone, test_case);
  zone.seal();

  std::vector<Outcome> outcomes(test_case.activities.size());
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Activity& activity = test_case.activities[index];
    s4u::Host* host = hosts[activity.host];
    if (!activity.destination) {
      add_operation(controller, host, activity.start_time, outcomes[index], [=] {
        s4u::this_actor::exec_init(activity.amount * flops_per_core)->set_host(host)->wait();
      });
      continue;
    }
    s4u::Host* destination = hosts[*activity.destination];
    s4u::Mailbox* mailbox = s4u::Mailbox::by_name(std::to_string(index));
    add_operation(host, destination, activity.start_time, outcomes[index],
                  [=] { mailbox->put(host, static_cast<std::uint64_t>(activity.amount)); });
    add_operation(destination, host, activity.start_time, outcomes[index],
                  [=] { mailbox->get<s4u::Host>(); });
  }
  if (const std::optional<HostFailure> failure = test_case.failure) {
    add_actor(controller, [&hosts, crash = *failure] {
      s4u::this_actor::sleep_until(crash.time);
      hosts[crash.host]->turn_off();
    });
  }
  engine.run();
  return outcomes;
}

}  // namespace

std::vector<Outcome> simulate_actors(const TestCase& test_case) {
  return run_in_child([&] { return run_engine(test_case); });
}

}  // namespace faultline::s4u_reference
