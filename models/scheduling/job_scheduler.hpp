#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "sim/core/ids.hpp"

namespace faultline {

/// Numbers a scheduler's submissions from 0. Engines derive random streams from it.
enum class SubmissionId : std::int32_t {};

/// Decides the order in which a master serves its jobs: FIFO. Jobs are indexed by `Demand`, an enumeration of
/// what they can wait for, so that an offer does not visit jobs that it cannot serve.
template <class Job, class Demand>
class JobScheduler {
 public:
  /// Iterates in scheduling order.
  using JobList = std::map<SubmissionId, Job>;

  SubmissionId add_job(Job job) {
    return jobs_.emplace(SubmissionId{submission_count_++}, std::move(job)).first->first;
  }
  void remove_job(SubmissionId submission) {
    jobs_.erase(submission);
    for (JobList& list : by_demand_) list.erase(submission);
  }
  const Job& get_job(SubmissionId submission) const { return jobs_.at(submission); }
  const JobList& get_jobs() const { return jobs_; }
  const JobList& get_jobs(Demand demand) const { return by_demand_.at(to_index(demand)); }

  void set_demand(SubmissionId submission, Demand demand, bool has_demand) {
    JobList& list = by_demand_.at(to_index(demand));
    if (!has_demand) {
      list.erase(submission);
    } else if (!list.contains(submission)) {
      list.emplace(submission, get_job(submission));
    }
  }
  /// Returns the jobs with `demand`, and clears that demand.
  JobList take_jobs(Demand demand) { return std::exchange(by_demand_.at(to_index(demand)), {}); }
  /// The first job with `demand`, or the next one after `previous`. Demands may change between calls.
  std::optional<SubmissionId> select_job(Demand demand, std::optional<SubmissionId> previous = {}) const {
    const JobList& list = get_jobs(demand);
    const auto next = previous ? list.upper_bound(*previous) : list.begin();
    return next == list.end() ? std::nullopt : std::optional{next->first};
  }

 private:
  static constexpr std::size_t max_demand_types = 8;

  JobList jobs_;
  std::array<JobList, max_demand_types> by_demand_;
  std::int32_t submission_count_ = 0;
};

}  // namespace faultline
