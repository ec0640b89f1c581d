#include "analysis/metrics/expectations.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "analysis/metrics/fields.hpp"
#include "sim/core/format.hpp"

namespace faultline {
namespace {

/// The relative rounding error by which a long sum may exceed an exact bound.
constexpr double bound_tolerance = 1e-9;

const Field& get_expected_field(const Expectation& expectation) {
  try {
    return get_field(expectation.field);
  } catch (const InputError& error) {
    throw error.add_context(expectation.location, "expect");
  }
}

bool meets_expectation(double value, const Expectation& expectation) {
  const double tolerance = std::isfinite(value) ? std::abs(value) * bound_tolerance : 0;
  return value + tolerance >= expectation.low && value - tolerance <= expectation.high;
}

std::string describe_actual_value(std::optional<double> value) {
  if (!value) return "has no value (too few runs for a percentile)";
  return std::isfinite(*value) ? std::format("is {:.10g}", *value) : "is infinite (a job failed or is stuck)";
}

}  // namespace

void check_fields(std::span<const Expectation> expectations) {
  for (const Expectation& expectation : expectations) get_expected_field(expectation);
}

std::vector<std::string> find_unmet_expectations(std::span<const Expectation> expectations,
                                                 std::span<const StrategyResult> results) {
  std::vector<std::string> messages;
  for (const Expectation& expectation : expectations) {
    const auto result = std::ranges::find(results, expectation.strategy, &StrategyResult::name);
    const auto value =
        result == results.end() ? std::nullopt : get_expected_field(expectation).get_value(*result);
    if (value && meets_expectation(*value, expectation)) continue;
    messages.push_back(std::format("{}: {}.{} {}, but was expected in [{}, {}]",
                                   expectation.location.to_string(), expectation.strategy, expectation.field,
                                   describe_actual_value(value), format_exact(expectation.low),
                                   format_exact(expectation.high)));
  }
  return messages;
}

}  // namespace faultline
