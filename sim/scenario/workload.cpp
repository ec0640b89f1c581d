#include "sim/scenario/workload.hpp"

#include <numeric>

namespace faultline {

IdVector<StageId, int> Job::count_consumers() const {
  IdVector<StageId, int> consumers(stages.size());
  for (const Stage& stage : stages) {
    for (const Edge& edge : stage.from) ++consumers[edge.from];
  }
  return consumers;
}

double Stream::integrate_profile(Seconds time) const {
  const auto step_count = static_cast<std::size_t>(time / get_step_duration());
  const std::size_t day_count = step_count / daily_profile.size();
  const auto current = daily_profile.begin() + static_cast<std::ptrdiff_t>(step_count % daily_profile.size());
  const double completed_sum =
      std::accumulate(daily_profile.begin(), daily_profile.end(), 0.0) * static_cast<double>(day_count) +
      std::accumulate(daily_profile.begin(), current, 0.0);
  return completed_sum * get_step_duration().value() +
         *current * (time - get_step_duration() * static_cast<double>(step_count)).value();
}

}  // namespace faultline
