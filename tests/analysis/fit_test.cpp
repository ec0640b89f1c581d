#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "analysis/statistics/distribution_fit.hpp"
#include "analysis/statistics/log_fit.hpp"
#include "tests/support/shared_file.hpp"

namespace faultline::fit {
namespace {

template <class Generator>
SampleFit fit_random_sample(Generator generator) {
  std::mt19937_64 random{7};
  std::vector<Seconds> values(4000);
  for (Seconds& value : values) value = Seconds{generator(random)};
  return fit_sample(values);
}

doctest::Approx make_approx(double tolerance, double value) {
  return doctest::Approx(value).epsilon(tolerance).scale(0);
}

TEST_CASE("a fit selects the generating distribution and rejects the others") {
  const SampleFit weibull = fit_random_sample(std::weibull_distribution{0.6, 100.0});
  CHECK(weibull.get_best_fit().kind == DistributionKind::weibull);
  CHECK(std::abs(weibull.get_best_fit().shape - 0.6) < weibull.get_shape_margin());
  CHECK(weibull.get_best_fit().scale.value() == make_approx(0.08, 100));
  CHECK(!weibull.get_best_fit().rejected);
  CHECK(weibull.fits[0].rejected);
  CHECK(weibull.distribution.kind == DistributionKind::weibull);

  const SampleFit lognormal = fit_random_sample(std::lognormal_distribution{3.0, 1.5});
  CHECK(lognormal.get_best_fit().kind == DistributionKind::lognormal);
  CHECK(lognormal.get_best_fit().shape == make_approx(0.03, 1.5));
  CHECK(lognormal.get_best_fit().scale.value() == make_approx(0.08, std::exp(3)));
  CHECK(lognormal.fits[1].rejected);
}

TEST_CASE("too few values, or equal values, give no fitted distribution") {
  CHECK(fit_sample({1_s, 2_s, 6_s}).fits.empty());
  CHECK(fit_sample({1_s, 2_s, 6_s}).distribution == Distribution::make_constant(3_s));
  CHECK(fit_sample(std::vector(20, 5_s)).fits.empty());
}

TEST_CASE("right-censored gaps do not bias the Weibull shape") {
  std::mt19937_64 random{7};
  std::vector<Seconds> observed;
  std::vector<Seconds> censored;
  for (int draw = 0; draw < 4000; ++draw) {
    const Seconds gap{std::weibull_distribution{0.7, 100.0}(random)};
    (gap < 50_s ? observed : censored).push_back(std::min(gap, 50_s));
  }
  CHECK(fit_weibull_shape(observed, censored).value_or(0) == make_approx(0.05, 0.7));
  CHECK(fit_weibull_shape(observed, {}).value_or(0) > 0.85);
}

TEST_CASE("the per-node rate requires the fleet size, and bursts are counted separately") {
  logs::FailureLog log;
  for (const Seconds start : {0_s, 60_s, 170_s, 5000_s, 9000_s}) log.failures.push_back({start, 0, 10_s});
  log.span = 9000_s;
  log.period = 10000_s;
  CHECK(!fit_log(log, std::nullopt).node);
  const LogFit fit = fit_log(log, 50);
  CHECK(fit.node->mtbf == 100'000_s);
  CHECK(fit.gap.mean == 2250_s);
  CHECK(fit.bursts.count == 1);
  CHECK(fit.bursts.largest == 3);
  CHECK(!fit.has_enough_data());
}

TEST_CASE("public logs reproduce their published fits") {
  struct PublishedFit {
    std::string file;
    std::optional<std::string> where;
    std::size_t failures;
    std::vector<double> parameters;  ///< the gaps' shape and scale in hours, then the repairs'
  };
  for (const PublishedFit& expected :
       {PublishedFit{"infinitehbd-fault_trace.json", {}, 584, {0.624, 11.265, 0.451, 50.685}},
        PublishedFit{"lanl-1996-2005.csv.gz", "System=20", 2478, {0.647, 9.553, 0.705, 2.307}},
        PublishedFit{"alpine-disk-failures.csv", {}, 3766, {0.559, 7.077}},
        PublishedFit{"spot-16node-us-west-2a.json", {}, 145, {0.635, 1.654}},
        PublishedFit{"spot-1node-us-east-1c.json", {}, 128, {0.921, 1.124}}}) {
    const auto path = find_shared_file("data/failures/" + expected.file);
    if (!path) return;
    logs::LogOptions options;
    options.where = expected.where;
    const LogFit fit = fit_log(logs::read_failure_log(*path, options), std::nullopt);
    CHECK(fit.failures == expected.failures);
    for (std::size_t first = 0; first < expected.parameters.size(); first += 2) {
      const FittedDistribution& weibull = (first == 0 ? fit.gap : fit.repair).fits.at(1);
      CHECK(weibull.shape == make_approx(0.002, expected.parameters[first]));
      CHECK(weibull.scale / 3600_s == make_approx(0.001, expected.parameters[first + 1]));
    }
  }
}

}  // namespace
}  // namespace faultline::fit
