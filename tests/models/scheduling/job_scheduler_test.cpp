#include "models/scheduling/job_scheduler.hpp"

#include <doctest/doctest.h>

#include <array>
#include <ranges>
#include <vector>

#include "sim/kernel/random.hpp"

namespace faultline {
namespace {

enum class TestDemand : std::uint8_t { slots, memory };
using TestScheduler = JobScheduler<int, TestDemand>;

std::vector<int> to_jobs(const TestScheduler::JobList& list) {
  return {std::from_range, std::views::values(list)};
}

TEST_CASE("jobs are served in submission order, not in order of demand, and ids are never reused") {
  TestScheduler scheduler;
  for (const int job : {30, 20, 10}) scheduler.add_job(job);
  for (const int id : {2, 0, 1}) scheduler.set_demand(SubmissionId{id}, TestDemand::slots, true);
  CHECK(to_jobs(scheduler.get_jobs(TestDemand::slots)) == std::vector{30, 20, 10});
  CHECK_FALSE(scheduler.select_job(TestDemand::memory));

  scheduler.remove_job(SubmissionId{1});
  CHECK(scheduler.select_job(TestDemand::slots, SubmissionId{1}) == SubmissionId{2});
  CHECK(scheduler.add_job(20) == SubmissionId{3});
  CHECK(to_jobs(scheduler.take_jobs(TestDemand::slots)) == std::vector{30, 10});
  CHECK_FALSE(scheduler.select_job(TestDemand::slots));
  CHECK(to_jobs(scheduler.get_jobs()) == std::vector{30, 10, 20});
}

TEST_CASE("the job scheduler agrees with a scan of all jobs after random operations") {
  struct ModelJob {
    SubmissionId submission;
    std::array<bool, 2> demands{};
  };
  Random random{1};
  TestScheduler scheduler;
  std::vector<ModelJob> model;
  for (int step = 0; step < 1000; ++step) {
    const auto demand = static_cast<TestDemand>(random.draw_index(2));
    const std::size_t operation = model.empty() ? 0 : random.draw_index(8);
    if (operation < 2) {
      model.push_back({scheduler.add_job(step)});
    } else if (const auto job = model.begin() + static_cast<int>(random.draw_index(model.size()));
               operation == 2) {
      scheduler.remove_job(job->submission);
      model.erase(job);
    } else {
      job->demands.at(to_index(demand)) = operation > 4;
      scheduler.set_demand(job->submission, demand, operation > 4);
    }
    std::vector<SubmissionId> expected;
    for (const ModelJob& job : model) {
      if (job.demands.at(to_index(demand))) expected.push_back(job.submission);
    }
    std::vector<SubmissionId> actual;
    for (auto next = scheduler.select_job(demand); next; next = scheduler.select_job(demand, next))
      actual.push_back(*next);
    REQUIRE(actual == expected);
  }
}

}  // namespace
}  // namespace faultline
