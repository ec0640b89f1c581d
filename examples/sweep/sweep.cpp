#include <print>

#include "analysis/api/session.hpp"
#include "analysis/metrics/fields.hpp"

int main(int argc, char** argv) {
  const faultline::Session session;
  const auto outcome = session.run_sweep({.path = argc > 1 ? argv[1] : "one-crash.json"},
                                         {.axes = {{"olap.restart.delay", {"10s", "30s", "60s"}}}});
  for (const auto& diagnostic : outcome ? outcome->diagnostics : outcome.error())
    std::println(stderr, "{}", diagnostic.message);
  if (!outcome || outcome->results.missing_runs > 0) return 1;

  const faultline::Field& mean = faultline::get_field("completion_s.mean");
  for (const auto& [point, strategies] : outcome->results.points) {
    if (const auto estimate = mean.get_estimate(strategies.front()))
      std::println("{}: {:.0f} s", outcome->study.points[point].values.front(), estimate->value);
  }
}
