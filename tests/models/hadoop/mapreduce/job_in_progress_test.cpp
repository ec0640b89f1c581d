// The scheduler and JobInProgress, without a running simulation.

#include <doctest/doctest.h>

#include <deque>
#include <map>

#include "models/hadoop/mapreduce/scheduler.hpp"

namespace faultline::mapreduce {
namespace {

/// Only the scheduling state of a JobTracker. Tracker i is on node i, and each rack has five nodes.
class SchedulerFixture final : private JobObserver {
 public:
  explicit SchedulerFixture(int trackers, PerSlot<int> slots = {2, 2})
      : trackers_(static_cast<std::size_t>(trackers), Occupancy{slots, {}}),
        total_{{slots.map * trackers, slots.reduce * trackers}, {}} {
    config.setup_overhead = 0_s;
    cluster_.racks = 100;
    cluster_.nodes_per_rack = 5;
  }

  JobInProgress& add_job(std::size_t maps, std::size_t reduces, int input_node = 0) {
    JobSpec& spec = specs_.emplace_back();
    spec.tasks.map.resize(maps);
    spec.tasks.reduce.resize(reduces);
    for (TaskSpec& map : spec.tasks.map) map.locations = {NodeId{input_node}};
    JobObserver& observer = *this;
    JobInProgress& job = jobs_.emplace_back(config, cluster_, spec, observer);
    queue_.add(static_cast<HadoopJobId>(jobs_.size() - 1), job);
    return job;
  }
  SlotOffer make_offer(int tracker) const {
    const auto size = static_cast<int>(trackers_.size());
    return {static_cast<WorkerId>(tracker), NodeId{tracker}, size, size};
  }
  /// Returns, for each assigned task, its slot type ("m" or "r") and its job number.
  std::string send_heartbeat(int tracker) {
    Occupancy& occupancy = trackers_[static_cast<std::size_t>(tracker)];
    std::string assigned;
    for (const auto& [job, attempt] : assign_tasks(config, queue_, make_offer(tracker), occupancy, total_)) {
      const Slot slot = jobs_[to_index(job)].get_attempts()[attempt].slot;
      ++occupancy.used[slot];
      ++total_.used[slot];
      assigned += (slot == Slot::map ? "m" : "r") + std::to_string(to_index(job) + 1);
    }
    return assigned;
  }
  AttemptId start_attempt(Slot slot, int tracker) {
    return jobs_.front().obtain_task(make_offer(tracker), slot).value();
  }
  /// A failed attempt counts only once its task-cleanup attempt is done.
  void fail_attempt(AttemptId attempt) {
    JobInProgress& job = jobs_.front();
    job.fail_attempt(attempt, FailureReason::error);
    job.complete_attempt(job.obtain_task_cleanup(make_offer(19), job.get_attempts()[attempt].slot).value());
  }
  void lose_tracker(int tracker) {
    jobs_.front().handle_tracker_loss(static_cast<WorkerId>(tracker), [](AttemptId /*any*/) { return true; });
  }

  Config config = get_config_table().bind();
  std::map<Counter, int> counts;
  std::vector<AttemptId> kills;
  int drop_count = 0;

 private:
  void kill_attempt(AttemptId attempt) override { kills.push_back(attempt); }
  void handle_commit_release(AttemptId /*attempt*/) override {}
  void handle_result_loss(TaskId /*task*/) override {}
  void handle_task_drop(TaskId /*task*/) override { ++drop_count; }
  void handle_blacklisting(NodeId /*host*/) override {}
  void increment_counter(Counter counter) override { ++counts[counter]; }

  Cluster cluster_;
  std::deque<JobSpec> specs_;
  std::deque<JobInProgress> jobs_;
  JobQueue queue_;
  std::vector<Occupancy> trackers_;
  Occupancy total_;
};

TEST_CASE("case 2: the first job fills a tracker, one reduce per heartbeat") {
  SchedulerFixture fixture(2);
  fixture.config.slow_start = 0;
  fixture.add_job(10, 10);
  fixture.add_job(10, 10);
  CHECK(fixture.send_heartbeat(0) == "m1m1r1");
  CHECK(fixture.send_heartbeat(0) == "r1");
  CHECK(fixture.send_heartbeat(0) == "");
}

TEST_CASE("case 3: a heartbeat is assigned its share of the load, and at most one off-rack map") {
  const auto get_first_assignment = [](std::size_t maps, int input_node) {
    SchedulerFixture fixture(10, {4, 2});
    fixture.add_job(maps, 0, input_node);
    return fixture.send_heartbeat(0);
  };
  CHECK(get_first_assignment(10, 0) == "m1");
  CHECK(get_first_assignment(100, 7) == "m1");
  CHECK(get_first_assignment(100, 0) == "m1m1m1m1");
  CHECK(get_first_assignment(100, 3) == "m1m1m1m1");
}

TEST_CASE("a nearly full cluster assigns its last slots one per heartbeat") {
  SchedulerFixture fixture(4);
  fixture.add_job(200, 1);
  for (int tracker = 0; tracker < 3; ++tracker) CHECK(fixture.send_heartbeat(tracker) == "m1m1");
  CHECK(fixture.send_heartbeat(3) == "m1");
}

TEST_CASE("a job's setup task runs before any other task") {
  SchedulerFixture fixture(2);
  fixture.config.setup_overhead = 1_s;
  JobInProgress& job = fixture.add_job(10, 0);
  CHECK(fixture.send_heartbeat(0) == "m1");
  CHECK(fixture.send_heartbeat(1) == "");
  job.complete_attempt(AttemptId{0});
  CHECK(fixture.send_heartbeat(1) == "m1m1");
}

TEST_CASE("case 4: the slow start threshold is computed in 32-bit floats") {
  for (const auto& [maps, expected] : std::map<std::size_t, int>{{20, 1}, {21, 2}, {100, 5}}) {
    SchedulerFixture fixture(10);
    JobInProgress& job = fixture.add_job(maps, 1);
    int finished = 0;
    for (; job.count_unfinished_tasks(Slot::reduce) == 0; ++finished)
      job.complete_attempt(fixture.start_attempt(Slot::map, 0));
    CHECK(finished == expected);
  }
}

TEST_CASE("case 6: a lost tracker's maps are requeued immediately, its reduce after a cleanup attempt") {
  SchedulerFixture fixture(20);
  JobInProgress& job = fixture.add_job(3, 2);
  for (const int tracker : {0, 1, 1}) job.complete_attempt(fixture.start_attempt(Slot::map, tracker));
  job.complete_attempt(fixture.start_attempt(Slot::reduce, 1));
  fixture.start_attempt(Slot::reduce, 1);
  fixture.lose_tracker(1);
  CHECK(job.count_unfinished_tasks(Slot::map) == 2);
  CHECK(job.obtain_local_map(fixture.make_offer(12)));
  CHECK_FALSE(job.obtain_task(fixture.make_offer(2), Slot::reduce));
  job.complete_attempt(job.obtain_task_cleanup(fixture.make_offer(2), Slot::reduce).value());
  CHECK(job.get_attempts()[fixture.start_attempt(Slot::reduce, 2)].task.index == 1);
  CHECK(job.get_successful_attempt({TaskType::reduce, 0}));
  CHECK(fixture.counts == std::map<Counter, int>{{Counter::killed_attempts, 3}});
  CHECK(job.get_blacklist().count_failures(NodeId{1}) == 1);
}

TEST_CASE("case 7: a map-only job reruns only the map that was running") {
  SchedulerFixture fixture(20);
  JobInProgress& job = fixture.add_job(4, 0);
  for (int map = 0; map < 3; ++map) job.complete_attempt(fixture.start_attempt(Slot::map, 1));
  fixture.start_attempt(Slot::map, 1);
  fixture.lose_tracker(1);
  CHECK(job.count_unfinished_tasks(Slot::map) == 1);
}

TEST_CASE("case 14: fetch failure reports fail a finished map and count against the task and its host") {
  SchedulerFixture fixture(20);
  JobInProgress& job = fixture.add_job(1, 10);
  const AttemptId map = fixture.start_attempt(Slot::map, 3);
  job.complete_attempt(map);
  for (int tracker = 0; tracker < 10; ++tracker) fixture.start_attempt(Slot::reduce, tracker);
  for (int report = 1; report <= 6; ++report)
    CHECK(job.report_fetch_failure(map, job.count_active_attempts(Slot::reduce)) == (report == 5));
  CHECK(fixture.counts[Counter::failed_attempts] == 1);
  CHECK(job.get_blacklist().count_failures(NodeId{3}) == 1);
  CHECK_FALSE(job.obtain_task(fixture.make_offer(3), Slot::map));
  CHECK(job.obtain_task(fixture.make_offer(4), Slot::map));
}

TEST_CASE("a task is retried on a host where it failed only after it has failed on all hosts") {
  SchedulerFixture fixture(2);
  JobInProgress& job = fixture.add_job(1, 0);
  fixture.fail_attempt(fixture.start_attempt(Slot::map, 0));
  CHECK_FALSE(job.obtain_task(fixture.make_offer(0), Slot::map));
  fixture.fail_attempt(fixture.start_attempt(Slot::map, 1));
  CHECK(job.obtain_task(fixture.make_offer(0), Slot::map));
}

TEST_CASE("case 24: only FAILED attempts count, and a job tolerates map_failures_percent failed tasks") {
  SchedulerFixture fixture(20);
  fixture.config.map_failures_percent = 10;
  JobInProgress& job = fixture.add_job(10, 0);
  for (int attempt = 0; attempt < 5; ++attempt) job.handle_kill(fixture.start_attempt(Slot::map, 0));
  for (int tracker = 1; tracker <= 4; ++tracker) {
    CHECK(fixture.drop_count == 0);
    fixture.fail_attempt(fixture.start_attempt(Slot::map, tracker));
  }
  CHECK(fixture.drop_count == 1);
  for (int tracker = 1; tracker <= 4; ++tracker) {
    CHECK_FALSE(job.get_failure());
    fixture.fail_attempt(fixture.start_attempt(Slot::map, tracker));
  }
  CHECK(job.get_failure() == "a map reached its attempt limit: an error in the task");
}

TEST_CASE("case 25: a task 0.2 behind the mean progress is speculated once the job is 60 s old") {
  SchedulerFixture fixture(20);
  JobInProgress& job = fixture.add_job(4, 0);
  const std::vector<Fraction> progress{0.5, 0.625, 0.875, 1};
  for (int tracker = 0; tracker < 4; ++tracker) fixture.start_attempt(Slot::map, tracker);
  const auto get_progress = [&](AttemptId attempt) { return progress.at(to_index(attempt)); };
  job.find_stragglers(59.999_s, get_progress);
  CHECK_FALSE(job.has_stragglers());

  job.find_stragglers(60_s, get_progress);
  CHECK_FALSE(job.obtain_task(fixture.make_offer(0), Slot::map));
  const AttemptId speculative = fixture.start_attempt(Slot::map, 9);
  CHECK(job.get_attempts()[speculative].task.index == 0);
  CHECK_FALSE(job.obtain_task(fixture.make_offer(10), Slot::map));

  CHECK(job.request_commit(speculative));
  CHECK_FALSE(job.request_commit(AttemptId{0}));
  CHECK(job.complete_attempt(speculative));
  CHECK(fixture.kills == std::vector{AttemptId{0}});
}

}  // namespace
}  // namespace faultline::mapreduce
