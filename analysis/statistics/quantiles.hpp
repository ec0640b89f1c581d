#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/statistics/estimate.hpp"

namespace faultline {

/// Whether a value that is equal in every run is exact, or may be a sampling coincidence.
enum class Determinism : std::uint8_t { stochastic, deterministic };

/// The mean excludes infinite values; the order statistics include them. A percentile is the smallest value
/// whose cumulative weight reaches its level. It is withheld if the tail beyond it holds less than one value.
struct Summary {
  Estimate mean;
  std::optional<double> min{};
  std::optional<double> p50{};
  std::optional<double> p95{};
  std::optional<double> p99{};
  std::optional<double> max{};
};

/// nullopt if no value is finite.
std::optional<Summary> compute_summary(const Observations& observations,
                                       Determinism determinism = Determinism::stochastic);

/// The weighted distribution of observations, of which there is at least one.
class Quantiles {
 public:
  explicit Quantiles(const Observations& observations);

  double get_min() const { return sorted_.front().value; }
  double get_max() const { return sorted_.back().value; }
  double get_quantile(double level) const { return sorted_[find_index(level)].value; }
  /// Whether there are enough runs to distinguish the quantile at `level` from the maximum.
  bool can_resolve(double level, Determinism determinism) const;
  /// With Woodruff's interval: the interval of the CDF at the quantile, mapped back to values.
  Estimate estimate_quantile(double level) const;
  /// The quantile in each of a fixed series of bootstrap resamples of the runs. Sets with equal run counts
  /// get the same resamples, so their differences are paired.
  std::vector<double> resample_quantile(double level) const;

 private:
  struct Entry {
    double value;
    double weight;
    std::size_t run;
  };
  std::size_t find_index(double level) const;

  std::vector<Entry> sorted_;
  std::vector<double> cumulative_weights_;
  std::size_t run_count_;
};

/// The quantile of `first` minus that of `second`, with runs paired by index.
Estimate estimate_difference(const Quantiles& first, const Quantiles& second, double level, std::size_t runs,
                             double tail);

}  // namespace faultline
