#include "sim/kernel/actor.hpp"

#include <utility>

namespace faultline {

bool Actor::acknowledge_crash() {
  const int current = get_host_state().incarnation;
  return std::exchange(incarnation_, current) != current;
}

void Actor::dispatch_host_change(const HostState& before) {
  const HostState& state = get_host_state();
  const bool crashed = state.incarnation != before.incarnation;
  if (crashed) handle_crash();
  if (state.running && (crashed || !before.running)) handle_restart();
  if (state.frozen && !before.frozen) handle_suspend();
  if (before.frozen && !state.frozen && !crashed) handle_resume();
  handle_host_change(before);
}

void Actor::subscribe_to_host() {
  subscription_.emplace(
      kernel_.get_hosts(), [this](NodeId /*host*/, const HostState& before) { dispatch_host_change(before); },
      node_);
}

}  // namespace faultline
