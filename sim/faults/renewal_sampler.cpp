#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/faults/fault_sampler.hpp"
#include "sim/kernel/duration_tail.hpp"

namespace faultline {
namespace {

/// The event that one of an entry's processes has an occurrence before `limit`, given the initial outages.
class FirstOccurrence {
 public:
  FirstOccurrence(const FaultSource& source, Seconds limit) : limit_(limit) {
    for (const FaultProcess& process : source.processes) {
      const WaitingTime wait = process.renewal.get_waiting_time();
      hazards_.push_back(!waits_.empty() && waits_.back() == wait ? hazards_.back()
                                                                  : wait.compute_hazard(limit));
      waits_.push_back(wait);
    }
    total_hazard_ = std::reduce(hazards_.begin(), hazards_.end());
  }

  Fraction get_probability() const { return -std::expm1(-total_hazard_); }

  double get_likelihood_ratio(const FaultSource& source) const {
    if (!can_be_forced()) return 1;
    const auto has_occurrence = [&](const FaultProcess& process) {
      return process.renewal.get_next_start() < limit_;
    };
    return std::ranges::any_of(source.processes, has_occurrence) ? 1 / get_probability() : 0;
  }

  /// With time rescaled to run from 0 to 1 through each process's own hazard, the processes form a Poisson
  /// process. Its first event is drawn given that there is one, and only earlier occurrences are moved.
  void force_occurrence(FaultSource& source, Random& draws) const {
    if (!can_be_forced()) return;
    const Fraction scaled_time = -std::log1p(-draws.draw_fraction() * get_probability()) / total_hazard_;
    const std::size_t first = select_weighted_index(hazards_, draws.draw_fraction());
    for (std::size_t process = 0; process < hazards_.size(); ++process) {
      RenewalProcess& renewal = source.processes[process].renewal;
      const WaitingTime& wait = waits_[process];
      const double hazard = scaled_time * hazards_[process];
      if (process == first) {
        renewal.set_next_start(wait.invert_hazard(hazard));
      } else if (renewal.get_next_start() < limit_ &&
                 wait.compute_hazard(renewal.get_next_start()) < hazard) {
        renewal.set_next_start(
            wait.invert_hazard(hazard - std::log1p(-draws.derive_stream(process).draw_fraction())));
      }
    }
  }

 private:
  bool can_be_forced() const { return total_hazard_ > 0 && std::isfinite(total_hazard_); }

  Seconds limit_;
  std::vector<WaitingTime> waits_;
  std::vector<double> hazards_;
  double total_hazard_ = 0;
};

struct Occurrence {
  std::size_t process_index;
  std::size_t interval_index;
  Seconds duration;
};

std::vector<Occurrence> list_occurrences(const FaultSource& source, Seconds limit) {
  std::vector<Occurrence> occurrences;
  for (std::size_t process = 0; process < source.processes.size(); ++process) {
    if (source.processes[process].renewal.get_next_start() >= limit) continue;
    RenewalProcess renewal = source.processes[process].renewal;
    for (std::size_t interval = 0; renewal.get_next_start() < limit; ++interval)
      occurrences.push_back({process, interval, renewal.draw_next_interval()->duration});
  }
  return occurrences;
}

/// The term of one outage in a likelihood ratio.
double get_duration_weight(Seconds duration, Seconds min_duration, DurationBias bias) {
  if (duration < min_duration) return 0;
  return bias == DurationBias::proportional ? duration.value() : 1;
}

int get_moment_order(DurationBias bias) { return bias == DurationBias::proportional ? 1 : 0; }

class RenewalSampler final : public FaultSampler {
 public:
  RenewalSampler(const FaultSource& source, Seconds baseline_end)
      : timing_(source.processes.front().renewal.get_timing()),
        process_count_(static_cast<double>(source.processes.size())),
        notice_(source.notice_time),
        baseline_end_(baseline_end) {}

  bool has_long_tail() const override { return timing_.duration && is_long_tailed(*timing_.duration); }

  double get_prior_mass(FaultClass type, Seconds min_duration) const override {
    if (type == FaultClass::initial_outage) return get_initial_moment(min_duration, DurationBias::none);
    const Seconds limit = baseline_end_ + notice_;
    if (min_duration.is_positive())
      return process_count_ * (limit / timing_.interval->mean) *
             get_tail_moment(*timing_.duration, 0, min_duration);
    return -std::expm1(
        -process_count_ *
        WaitingTime{&*timing_.interval, WaitingTime::Origin::arbitrary_time, 0_s}.compute_hazard(limit));
  }

  FaultFrequency get_frequency(FaultClass type, const FaultSource& common_faults,
                               Seconds window) const override {
    const Seconds min_duration = *get_min_duration(type);
    if (type == FaultClass::initial_outage) {
      const double mass = get_initial_moment(min_duration, DurationBias::none);
      return {-std::expm1(-mass), mass};
    }
    if (!min_duration.is_positive()) {
      const Fraction probability = FirstOccurrence{common_faults, window + notice_}.get_probability();
      return {probability, probability};
    }
    const auto count = static_cast<double>(list_occurrences(common_faults, window + notice_).size());
    const Fraction long_share = get_tail_moment(*timing_.duration, 0, min_duration);
    return {1 - std::pow(1 - long_share, count), count * long_share};
  }

  void suppress_rare_faults(FaultSource& source) const override {
    const std::optional<Seconds> initial = get_min_duration(FaultClass::initial_outage);
    const std::optional<Seconds> occurrence = get_min_duration(FaultClass::occurrence);
    for (FaultProcess& process : source.processes) {
      for (int attempt = 0; initial && weigh_initial_outages(process, DurationBias::none) > 0; ++attempt)
        process.renewal = RenewalProcess{timing_, process.stream.derive_stream("calm", attempt), true};
      if (occurrence == 0_s) {
        process.renewal.set_next_start(Seconds::make_unlimited());
      } else if (occurrence) {
        process.renewal.limit_durations(*occurrence);
      }
    }
  }

  void force_rare_fault(FaultClass type, DurationBias bias, FaultSource& source,
                        Seconds window) const override {
    const Seconds min_duration = *get_min_duration(type);
    Random draws = source.stream.derive_stream("forced", type);
    if (type == FaultClass::initial_outage) {
      // An outage covers the start of the run in proportion to its duration.
      const Seconds duration =
          draw_from_tail(*timing_.duration, get_moment_order(bias) + 1, min_duration, draws);
      const FaultInterval interval{-duration * draws.draw_fraction(), duration};
      source.processes[draws.draw_index(source.processes.size())].renewal.redraw_given_interval(
          interval, draws.derive_stream("gaps"));
      return;
    }
    if (!min_duration.is_positive())
      FirstOccurrence{source, window + notice_}.force_occurrence(source, draws);
    if (!min_duration.is_positive() && bias == DurationBias::none) return;
    const std::vector<Occurrence> occurrences = list_occurrences(source, window + notice_);
    if (occurrences.empty()) return;
    const Seconds duration = draw_from_tail(*timing_.duration, get_moment_order(bias), min_duration, draws);
    const Occurrence& selected = occurrences[draws.draw_index(occurrences.size())];
    source.processes[selected.process_index].renewal.set_duration(selected.interval_index, duration);
  }

  double get_likelihood_ratio(FaultClass type, DurationBias bias, const FaultSource& source,
                              Seconds window) const override {
    const Seconds min_duration = *get_min_duration(type);
    double sum = 0;
    if (type == FaultClass::initial_outage) {
      for (const FaultProcess& process : source.processes) sum += weigh_initial_outages(process, bias);
      return sum / get_initial_moment(min_duration, bias);
    }
    const double start_ratio = min_duration.is_positive()
                                   ? 1
                                   : FirstOccurrence{source, window + notice_}.get_likelihood_ratio(source);
    if (!min_duration.is_positive() && bias == DurationBias::none) return start_ratio;
    const std::vector<Occurrence> occurrences = list_occurrences(source, window + notice_);
    if (occurrences.empty()) return start_ratio;
    for (const Occurrence& occurrence : occurrences)
      sum += get_duration_weight(occurrence.duration, min_duration, bias);
    return start_ratio * sum / static_cast<double>(occurrences.size()) /
           get_tail_moment(*timing_.duration, get_moment_order(bias), min_duration);
  }

 private:
  /// The expected sum of weigh_initial_outages() over the processes, by Little's law.
  double get_initial_moment(Seconds min_duration, DurationBias bias) const {
    if (!timing_.duration || timing_.duration->mean.is_unlimited()) return 0;
    return process_count_ / timing_.interval->mean.value() *
           get_tail_moment(*timing_.duration, get_moment_order(bias) + 1, min_duration);
  }

  double weigh_initial_outages(const FaultProcess& process, DurationBias bias) const {
    double sum = 0;
    for (const FaultInterval& interval : process.renewal.get_initial_intervals())
      sum += get_duration_weight(interval.duration, *get_min_duration(FaultClass::initial_outage), bias);
    return sum;
  }

  const FaultTiming& timing_;
  double process_count_;
  Seconds notice_;
  Seconds baseline_end_;
};

}  // namespace

std::unique_ptr<FaultSampler> make_renewal_sampler(const FaultSource& source, Seconds baseline_end) {
  return std::make_unique<RenewalSampler>(source, baseline_end);
}

}  // namespace faultline
