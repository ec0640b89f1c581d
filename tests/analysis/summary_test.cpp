
#include <doctest/doctest.h>

#include <cmath>

#include "analysis/statistics/quantiles.hpp"
#include "sim/kernel/random.hpp"
#include "tests/analysis/synthetic_results.hpp"

namespace faultline {
namespace {

using Runs = std::vector<Sample>;
using doctest::Approx;

TEST_CASE("the interval of a mean uses Student's t") {
  // Mean 3, variance 2.5, and t(4 degrees, 97.5%) = 2.776445 from tables.
  const auto estimate = estimate_mean(make_observations(Runs{{1}, {2}, {3}, {4}, {5}}));
  CHECK(estimate->value == 3);
  CHECK(estimate->low == Approx(3 - 2.776445 * std::sqrt(0.5)));
  CHECK(estimate->high == Approx(3 + 2.776445 * std::sqrt(0.5)));
}

TEST_CASE("the interval is widened towards a long tail") {
  // Mean 1 and standard error 1; t(3 degrees) = 3.182446; the skew is 24 / 12^1.5.
  const auto estimate = estimate_mean(make_observations({{0}, {0}, {0}, {4}}));
  CHECK(estimate->low == Approx(1 - 3.182446));
  CHECK(estimate->high == Approx(1 + 3.182446 + 0.57735 * (2 * 3.182446 * 3.182446 + 1) / 6));
}

TEST_CASE("a share has Wilson's interval, even with zero occurrences") {
  Runs runs(100, {0});
  CHECK(estimate_share(make_observations(runs)).high == Approx(0.036993));
  std::fill_n(runs.begin(), 10, Sample{1});
  CHECK(estimate_share(make_observations(runs)).low == Approx(0.055229));
  CHECK(estimate_share(make_observations(runs)).high == Approx(0.174366));
}

TEST_CASE("the interval of a percentile covers the true value") {
  Random random{11};
  int covered = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Runs runs(200);
    for (Sample& sample : runs) sample = {random.draw_fraction()};
    const Estimate estimate = Quantiles{make_observations(runs)}.estimate_quantile(0.95);
    if (estimate.low <= 0.95 && 0.95 <= estimate.high) ++covered;
  }
  CHECK(covered > 275);
  CHECK(covered < 298);
}

TEST_CASE("one run, or equal runs, give exactly their value") {
  for (const std::size_t count : {1, 7}) {
    const auto estimate = estimate_mean(make_observations(Runs(count, {0.1})));
    CHECK(estimate->low == 0.1);
    CHECK(estimate->high == 0.1);
    CHECK(estimate->has_interval() == (count > 1));
  }
}

TEST_CASE("the values of one run count as one observation") {
  // The runs' means are 2 and 6, so the standard error is 2; t(1 degree) = 12.7062.
  const auto estimate = estimate_mean(make_observations(Runs{{1, 2, 3}, {5, 6, 7}}));
  CHECK(estimate->value == 4);
  CHECK(estimate->get_margin() == Approx(2 * 12.7062));
}

TEST_CASE("the mean is over all values, regardless of their grouping into runs") {
  // Mean 12 / 4 = 3; residuals 3 - 9 and 9 - 3; standard error sqrt(72 * 2) / 4 = 3.
  const auto estimate = estimate_mean(make_observations(Runs{{1, 1, 1}, {9, infinite_time}, {}}));
  CHECK(estimate->value == 3);
  CHECK(estimate->runs == 2);
  CHECK(estimate->get_margin() == Approx(3 * 12.7062));
}

TEST_CASE("infinite values are excluded from the mean and included in the percentiles") {
  Runs runs(4, {infinite_time});
  for (int value = 96; value > 0; --value) runs.push_back({static_cast<double>(value)});
  const auto summary = compute_summary(make_observations(runs));
  CHECK(summary->mean.value == Approx(48.5));
  CHECK(summary->min == 1);
  CHECK(summary->p50 == 50);
  CHECK(summary->p95 == 95);
  CHECK(summary->p99 == infinite_time);
  CHECK(summary->max == infinite_time);
}

TEST_CASE("with no finite value there is no summary") {
  CHECK_FALSE(compute_summary(make_observations(Runs{{}, {infinite_time}})));
  CHECK_FALSE(compute_summary(make_observations(Runs{})));
}

TEST_CASE("the sign test matches the tabulated critical values") {
  CHECK_FALSE(is_sign_significant(0, 0));
  CHECK_FALSE(is_sign_significant(5, 0));  // 2 / 32
  CHECK(is_sign_significant(6, 0));        // 2 / 64
  CHECK_FALSE(is_sign_significant(14, 6));
  CHECK(is_sign_significant(15, 5));
}

TEST_CASE("the interval covers the true mean with 95% probability") {
  Random random{7};
  int covered = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Runs runs(12);
    for (Sample& sample : runs) {
      const double shared = random.draw_fraction();
      sample = {shared + random.draw_fraction(), shared + random.draw_fraction()};
    }
    const auto estimate = estimate_mean(make_observations(runs));
    if (estimate->low <= 1 && 1 <= estimate->high) ++covered;
  }
  CHECK(covered > 1860);
  CHECK(covered < 1940);
}

TEST_CASE("a percentile inside a known mass of equal values is exact") {
  Observations observations;
  for (int run = 1; run <= 30; ++run) {
    observations.add(3600, 0.99);
    observations.add(3600 + 100 * run, 0.01);
    observations.end_run();
  }
  const Estimate exact = Quantiles{observations}.estimate_quantile(0.95);
  CHECK(exact.low == 3600);
  CHECK(exact.high == 3600);

  // 29 equal values in 30 plain runs do not establish the 95th percentile.
  Runs runs(29, {3600});
  runs.push_back({5000});
  CHECK(Quantiles{make_observations(runs)}.estimate_quantile(0.95).high == 5000);
}

}  // namespace
}  // namespace faultline
