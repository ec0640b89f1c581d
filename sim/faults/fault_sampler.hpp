#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "sim/faults/fault_processes.hpp"

namespace faultline {

/// The two ways in which an entry of `faults` affects a run.
enum class FaultClass : std::uint8_t {
  initial_outage,  ///< an outage that began before the run is still active at its start
  occurrence,      ///< an outage begins during the run
};
inline constexpr std::array fault_classes{FaultClass::occurrence, FaultClass::initial_outage};

/// How a forced outage gets its duration.
enum class DurationBias : std::uint8_t {
  none,
  proportional,  ///< its density is multiplied by the duration, so that the long tail is sampled
};

/// How often a class of faults affects a run.
struct FaultFrequency {
  Fraction probability = 0;
  /// The expected count of the outages that force_rare_fault() selects from; at least `probability`. Forcing
  /// the class with at least this probability keeps a run's weight at most 1.
  double mass = 0;
};

/// Suppresses and forces the rare faults of one entry. `window` is the length of the common-fault run.
class FaultSampler {
 public:
  virtual ~FaultSampler() = default;

  /// Declares as rare the class's outages that last at least `min_duration`.
  void set_rare_min_duration(FaultClass type, Seconds min_duration) {
    min_durations_.at(to_index(type)) = min_duration;
  }
  /// Unset if the class is not rare.
  std::optional<Seconds> get_min_duration(FaultClass type) const { return min_durations_.at(to_index(type)); }
  /// Whether the common-fault run has no fault of this entry.
  bool is_fully_rare() const {
    return get_min_duration(FaultClass::occurrence) == 0_s &&
           get_min_duration(FaultClass::initial_outage) == 0_s;
  }

  virtual bool has_long_tail() const = 0;
  /// The mass of the outages that last at least `min_duration`, in the baseline. It depends on no draw.
  virtual double get_prior_mass(FaultClass type, Seconds min_duration) const = 0;
  /// The frequency conditional on `common_faults`, the entry's faults in the common-fault run.
  virtual FaultFrequency get_frequency(FaultClass type, const FaultSource& common_faults,
                                       Seconds window) const = 0;
  /// Conditions `source` on having no rare fault.
  virtual void suppress_rare_faults(FaultSource& source) const = 0;
  virtual void force_rare_fault(FaultClass type, DurationBias bias, FaultSource& source,
                                Seconds window) const = 0;
  /// The density of `source` after force_rare_fault(), divided by its unforced density.
  virtual double get_likelihood_ratio(FaultClass type, DurationBias bias, const FaultSource& source,
                                      Seconds window) const = 0;

 private:
  std::array<std::optional<Seconds>, fault_classes.size()> min_durations_;
};

/// For stationary renewal processes.
std::unique_ptr<FaultSampler> make_renewal_sampler(const FaultSource& source, Seconds baseline_end);
/// For a failure trace.
std::unique_ptr<FaultSampler> make_trace_sampler(const FaultSource& source, const Cluster& cluster,
                                                 Seconds baseline_end);

/// The index that a uniform `draw` selects, in proportion to the weights.
std::size_t select_weighted_index(std::span<const double> weights, Fraction draw);

}  // namespace faultline
