#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/core/ids.hpp"
#include "sim/core/units.hpp"

namespace faultline::olap {

enum class StateId : std::int32_t {};

/// One transient state of an absorbing Markov chain.
struct ChainState {
  struct Transition {
    std::optional<StateId> to;  ///< unset: the absorbing state
    Fraction probability;
  };
  Seconds sojourn_time;  ///< the mean duration of one visit
  std::vector<Transition> transitions{};
};

/// The expected time to absorption from each state: the solution of (I - Q) t = h. Unlimited where it is too
/// large to compute.
IdVector<StateId, Seconds> compute_absorption_times(const IdVector<StateId, ChainState>& states);

}  // namespace faultline::olap
