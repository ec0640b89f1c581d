#pragma once

#include <memory>
#include <vector>

#include "sim/faults/fault_sampler.hpp"
#include "sim/faults/faults.hpp"

namespace faultline {

/// Whether rare-failure sampling can force the entry: it recurs and has no `at`, or is a failure trace.
bool can_be_rare(const Fault& fault);

/// A run's faults, given that a rare one affects it.
struct ForcedFaults {
  std::vector<FaultSource> sources;
  Fraction weight = 1;
  Fraction probability = 1;  ///< that a rare fault affects the run without forcing
};

/// Rare-failure sampling. A run equals its common-fault run, the one with only the common faults, until a
/// rare fault affects it. So, for any quantity X, E[X] = E[(1 - weight) X(common) + weight X(given a rare
/// fault)]. With one class of rare faults the weight is its probability. With several, or with long-tailed
/// durations, a run samples one stratum of a mixture, and the weight is the likelihood ratio of that mixture.
class RareFaults {
 public:
  /// Decides which of the faults are rare in a run as long as its baseline.
  RareFaults(const Scenario& scenario, RunId run, Seconds baseline_end);

  /// Zero if no fault is rare.
  std::size_t get_stratum_count() const { return strata_.size(); }
  /// If true, the common-fault run is the baseline.
  bool are_all_rare() const;

  std::vector<FaultSource> get_common_faults() const;
  /// Forces a rare fault before `common_run_end`. If the faults are not rare in that window, they stay as
  /// drawn and the weight is 1.
  ForcedFaults force_rare_fault(Seconds common_run_end) const;

 private:
  struct Stratum {
    std::size_t entry_index;
    FaultClass type;
    DurationBias bias;
  };

  double select_rare_classes(FaultClass type, double rare_mass);
  void select_long_outages(double rare_mass);
  std::vector<double> allocate_runs(std::span<const double> masses) const;

  std::vector<FaultSource> sources_;
  std::vector<std::unique_ptr<FaultSampler>> samplers_;  ///< by entry; null if it cannot be rare
  std::vector<Stratum> strata_;
  Fraction stratum_draw_;
};

/// The faults that a simulation injects under `faults.mode`.
std::vector<FaultSource> select_faults(const Scenario& scenario, RunId run, const FaultSelection& faults);

}  // namespace faultline
