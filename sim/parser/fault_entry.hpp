#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/parser/entry.hpp"
#include "sim/parser/reader.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::reading {

struct FaultKeys {
  std::optional<FaultKind> kind;
  std::optional<int> count;
  std::optional<Fraction> share;
  std::optional<Seconds> at;
  std::optional<Distribution> every;
  Distribution duration;
  Seconds spread;
  Seconds notice;
  std::optional<Resource> resource;
  std::optional<double> factor;
  std::optional<Fraction> probability;
  std::optional<std::string> stage;
  std::optional<int> tasks;
  std::optional<std::string> trace;
  std::optional<int> fleet;
  std::optional<Choice> preset;
  double frequency = 1;
};

/// One entry of `faults`, in a scenario whose cluster, workload and horizon are known.
struct FaultEntry {
  FaultEntry(const Entry& entry, ScenarioFile& file);

  void reject_inapplicable_keys(FaultKind kind) const;
  /// `process_count` is the number of independent fault processes.
  FaultTiming read_timing(int process_count) const;
  /// `rate` is in occurrences per second.
  void check_rate(std::string_view key, double rate) const;
  void add_warning(std::string_view key, std::string_view text) const;

  Fields fields;
  FaultKeys keys;
  const Scenario& scenario;
  std::vector<Diagnostic>& warnings;
};

HostFault read_host_fault(const FaultEntry& entry);

}  // namespace faultline::reading
