#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/scenario/cluster.hpp"
#include "sim/scenario/fault.hpp"
#include "sim/scenario/parameter.hpp"
#include "sim/scenario/workload.hpp"

namespace faultline {

/// Resubmission of a failed job by the operator.
struct ResubmitPolicy {
  Seconds delay;
  int max = 0;  ///< submissions after the first
};

struct Strategy {
  std::string name;
  std::string engine;
  Settings settings;
  std::optional<ResubmitPolicy> resubmit{};
};

/// Whether rare faults use importance sampling (forced and weighted) or plain Monte Carlo sampling.
enum class Sampling : std::uint8_t { rare, plain };

/// The parameters for evaluating results. They do not affect a run.
struct Valuation {
  std::optional<Seconds> deadline{};
  std::optional<double> node_hour_price{};

  auto operator<=>(const Valuation&) const = default;
};

/// A validated scenario.
struct Scenario {
  std::string name;
  std::string description;
  Cluster cluster;
  Workload workload;
  std::vector<Fault> faults;
  std::vector<Strategy> strategies;
  int runs = 0;
  std::uint64_t seed = 0;
  Seconds horizon;
  Sampling sampling = Sampling::rare;
  Valuation valuation;
};

}  // namespace faultline
