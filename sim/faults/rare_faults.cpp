#include "sim/faults/rare_faults.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "sim/kernel/duration_tail.hpp"

namespace faultline {
namespace {

/// Above this probability, forcing a fault gains less than the second simulation costs.
constexpr Fraction max_single_mass = 0.9;
/// Rare classes share the forced runs, so a fairly common one would leave too few for the rarer ones.
constexpr Fraction max_total_mass = 0.5;
/// The longest outages of a common class count as rare, up to this expected number in a run.
constexpr double max_long_outage_mass = 0.1;

/// Each run's draw is uniform, and consecutive runs cover the unit interval evenly. So every stratum gets
/// close to its share of any range of runs.
Fraction draw_stratum(const Scenario& scenario, RunId run) {
  const Fraction offset = Random{scenario.seed}.derive_stream("strata").draw_fraction();
  return std::fmod(offset + static_cast<double>(to_index(run)) * (std::numbers::phi - 1), 1.0);
}

}  // namespace

std::size_t select_weighted_index(std::span<const double> weights, Fraction draw) {
  std::vector<double> sums(weights.size());
  std::partial_sum(weights.begin(), weights.end(), sums.begin());
  return std::ranges::upper_bound(sums, draw * sums.back()) - sums.begin();
}

bool can_be_rare(const Fault& fault) {
  const auto is_recurring = [](const auto* kind) {
    return kind != nullptr && kind->timing.interval && !kind->timing.start;
  };
  return is_recurring(std::get_if<HostFault>(&fault)) || is_recurring(std::get_if<TaskError>(&fault)) ||
         std::holds_alternative<FaultTrace>(fault);
}

RareFaults::RareFaults(const Scenario& scenario, RunId run, Seconds baseline_end)
    : sources_(draw_faults(scenario, run)), stratum_draw_(draw_stratum(scenario, run)) {
  for (const FaultSource& source : sources_) {
    std::unique_ptr<FaultSampler>& sampler = samplers_.emplace_back();
    if (!source.replays.empty()) {
      sampler = make_trace_sampler(source, scenario.cluster, baseline_end);
    } else if (!source.processes.empty() && source.processes.front().renewal.is_stationary()) {
      sampler = make_renewal_sampler(source, baseline_end);
    }
  }
  select_long_outages(
      select_rare_classes(FaultClass::initial_outage, select_rare_classes(FaultClass::occurrence, 0)));

  for (std::size_t entry = 0; entry < samplers_.size(); ++entry) {
    const FaultSampler* sampler = samplers_[entry].get();
    for (const FaultClass type : fault_classes) {
      const auto min_duration = sampler == nullptr ? std::nullopt : sampler->get_min_duration(type);
      if (!min_duration ||
          (type == FaultClass::initial_outage && sampler->get_prior_mass(type, *min_duration) == 0))
        continue;
      strata_.push_back({entry, type, DurationBias::none});
      if (sampler->has_long_tail()) strata_.push_back({entry, type, DurationBias::proportional});
    }
  }
}

// Takes whole classes, the rarest first, and returns the new total mass.
double RareFaults::select_rare_classes(FaultClass type, double rare_mass) {
  std::multimap<double, FaultSampler*> candidates;
  for (const auto& sampler : samplers_) {
    // An entry's occurrences depend on its history, so a common-fault run that keeps them must keep that too.
    if (sampler && (type == FaultClass::occurrence || sampler->get_min_duration(FaultClass::occurrence)))
      candidates.emplace(sampler->get_prior_mass(type, 0_s), sampler.get());
  }
  for (const auto& [mass, sampler] : candidates) {
    if (mass > 0 && rare_mass + mass > (rare_mass == 0 ? max_single_mass : max_total_mass)) break;
    rare_mass += mass;
    sampler->set_rare_min_duration(type, 0_s);
  }
  return rare_mass;
}

// A common class with long-tailed durations still has rare outages that contribute much of the mean.
void RareFaults::select_long_outages(double rare_mass) {
  std::vector<std::pair<FaultSampler*, FaultClass>> candidates;
  for (const auto& sampler : samplers_) {
    for (const FaultClass type : fault_classes) {
      if (sampler && !sampler->get_min_duration(type) && sampler->has_long_tail())
        candidates.emplace_back(sampler.get(), type);
    }
  }
  for (const auto& [sampler, type] : candidates) {
    const double max_mass = std::min({max_long_outage_mass, sampler->get_prior_mass(type, 0_s) / 4,
                                      (1 - rare_mass) / static_cast<double>(2 * candidates.size())});
    const Seconds too_short = find_last_time(
        1_s, [&](Seconds duration) { return sampler->get_prior_mass(type, duration) > max_mass; });
    // A trace's durations are discrete, and the longest one that is too common must be excluded.
    const Seconds min_duration = too_short * (1 + 1e-9);
    if (min_duration.is_positive() && sampler->get_prior_mass(type, min_duration) > 0)
      sampler->set_rare_min_duration(type, min_duration);
  }
}

bool RareFaults::are_all_rare() const {
  return std::ranges::all_of(samplers_,
                             [](const auto& sampler) { return sampler && sampler->is_fully_rare(); });
}

std::vector<FaultSource> RareFaults::get_common_faults() const {
  std::vector<FaultSource> sources = sources_;
  for (std::size_t entry = 0; entry < sources.size(); ++entry) {
    if (samplers_[entry]) samplers_[entry]->suppress_rare_faults(sources[entry]);
  }
  return sources;
}

// Each class is forced at least as often as it happens, which keeps the weight at most 1. The entries share
// the other runs equally, so that no entry hides a rarer one.
std::vector<double> RareFaults::allocate_runs(std::span<const double> masses) const {
  std::vector<double> priorities;
  std::map<std::size_t, double> entry_priorities;
  std::map<std::size_t, double> occurrence_priorities;
  double free_share = 1;
  for (const auto& [stratum, mass] : std::views::zip(strata_, masses)) {
    priorities.push_back(std::sqrt(mass));
    if (stratum.type == FaultClass::occurrence) {
      occurrence_priorities[stratum.entry_index] = priorities.back();
    } else {
      // Starting with a node down costs less than losing one, unless the job must wait for a long repair.
      priorities.back() *= samplers_[stratum.entry_index]->has_long_tail() ? 0.5 : 0.25;
      if (const double limit = occurrence_priorities[stratum.entry_index]; limit > 0)
        priorities.back() = std::min(priorities.back(), limit);
    }
    if (mass > 0) entry_priorities[stratum.entry_index] += priorities.back();
    if (stratum.bias == DurationBias::none) free_share -= mass;
  }
  if (entry_priorities.empty() || free_share <= 0) return {};
  std::vector<double> shares;
  for (const auto& [stratum, mass, priority] : std::views::zip(strata_, masses, priorities)) {
    const double extra = mass == 0 ? 0
                                   : free_share / static_cast<double>(entry_priorities.size()) *
                                         (priority / entry_priorities.at(stratum.entry_index));
    shares.push_back(extra + (stratum.bias == DurationBias::none ? mass : 0));
  }
  return shares;
}

ForcedFaults RareFaults::force_rare_fault(Seconds common_run_end) const {
  // The shares may depend only on the common-fault run, since forcing redraws the rest.
  const std::vector<FaultSource> common_faults = get_common_faults();
  std::vector<double> masses;
  ForcedFaults forced{.sources = sources_, .weight = 1, .probability = 0};
  for (const auto& [entry, type, bias] : strata_) {
    if (bias != DurationBias::none) {
      masses.push_back(masses.back());
      continue;
    }
    const FaultFrequency frequency =
        samplers_[entry]->get_frequency(type, common_faults[entry], common_run_end);
    masses.push_back(frequency.mass);
    forced.probability += (1 - forced.probability) * frequency.probability;
  }
  const std::vector<double> shares = allocate_runs(masses);
  if (shares.empty()) return forced;

  const Stratum& selected = strata_.at(select_weighted_index(shares, stratum_draw_));
  samplers_[selected.entry_index]->force_rare_fault(selected.type, selected.bias,
                                                    forced.sources[selected.entry_index], common_run_end);
  double ratio = 0;
  for (const auto& [stratum, share] : std::views::zip(strata_, shares)) {
    const auto& [entry, type, bias] = stratum;
    if (share > 0)
      ratio +=
          share * samplers_[entry]->get_likelihood_ratio(type, bias, forced.sources[entry], common_run_end);
  }
  forced.weight = std::min(1.0, 1 / ratio);
  return forced;
}

std::vector<FaultSource> select_faults(const Scenario& scenario, RunId run, const FaultSelection& faults) {
  if (faults.mode == FaultSelection::Mode::none) return {};
  if (faults.mode == FaultSelection::Mode::as_drawn) return draw_faults(scenario, run);
  const RareFaults rare{scenario, run, faults.baseline_end};
  return faults.mode == FaultSelection::Mode::common_only
             ? rare.get_common_faults()
             : rare.force_rare_fault(faults.common_run_end).sources;
}

}  // namespace faultline
