// "Case N" is a conformance case derived from Hadoop's source.

#include "models/hadoop/yarn/rules.hpp"

#include <doctest/doctest.h>

#include <utility>

#include "models/hadoop/mapreduce/rules/fetch_failures.hpp"
#include "models/hadoop/mapreduce/rules/job_blacklist.hpp"
#include "models/shuffle/output_log.hpp"

namespace faultline::yarn {
namespace {

using mapreduce::FetchError;
using mapreduce::FetchFailures;

TEST_CASE("case 28: the report threshold depends on the reduces still in the shuffle phase") {
  const Config config = read_config({});
  CHECK_FALSE(mapreduce::should_fail_map(config, 2, 3));
  CHECK(mapreduce::should_fail_map(config, 3, 1));
  CHECK(mapreduce::should_fail_map(config, 3, 0));
  CHECK_FALSE(mapreduce::should_fail_map(config, 3, 7));
}

TEST_CASE("case 29: the blacklist is ignored while it holds 33% of the nodes, and counting continues") {
  Config config = read_config({});
  config.tracker_failures = 1;
  mapreduce::JobBlacklist list(config);
  list.set_cluster_size(3);
  list.add_failure(NodeId{0});
  CHECK(list.is_allowed(NodeId{0}));
  list.set_cluster_size(4);
  CHECK_FALSE(list.is_allowed(NodeId{0}));
  list.set_cluster_size(3);
  CHECK(list.add_failure(NodeId{1}));
  config.ignore_blacklist_percent = -1;
  CHECK_FALSE(list.is_allowed(NodeId{1}));
}

std::vector<FetchFailures::PendingOutput> make_outputs(int count) {
  std::vector<FetchFailures::PendingOutput> pending;
  pending.reserve(static_cast<std::size_t>(count));
  for (int map = 0; map < count; ++map) pending.push_back({OutputId{map}, map});
  return pending;
}

TEST_CASE("a connection failure counts for 20 maps, is reported if refused, and backs off up to 60 s") {
  const Config config = read_config({});
  const mapreduce::ShuffleState healthy{1000, 970, 0_s, 100_s, 100_s};
  FetchFailures refused(config);
  CHECK(refused.record_failure({}, make_outputs(30), FetchError::refused, healthy).reports.size() == 20);
  CHECK(refused.record_failure({}, make_outputs(30), FetchError::read, healthy).reports.size() == 1);
  // An HTTP error counts against all requested maps, and is not reported immediately.
  FetchFailures rejected(config);
  CHECK(rejected.record_failure({}, make_outputs(30), FetchError::rejected, healthy).reports.empty());
  CHECK(rejected.get_failed_maps().size() == 20);

  // Release 3.3 has sent its status before it finds that the output is missing.
  const Config earlier = read_config({{{"hadoop.version", std::string{"3.3"}}}});
  CHECK(FetchFailures(earlier)
            .record_failure({}, make_outputs(30), FetchError::rejected, healthy)
            .reports.size() == 1);

  FetchFailures silent(config);
  for (int call = 1; call <= 8; ++call) {
    const Seconds now = 200_s * call;
    const FetchFailures::FailureAction action =
        silent.record_failure({}, make_outputs(2), FetchError::silent, {1000, 970, 0_s, 100_s, now});
    CHECK(action.reports.size() == (call > 5 ? 2 : 0));
    CHECK((action.backoff == 60_s) == (call >= 7));
  }
}

TEST_CASE("every penalty releases the host, as in a measured reducer that aborted at its fourth request") {
  const Config config = read_config({});
  FetchFailures failures(config);
  Seconds now;
  // The requested maps, and the time of the next request.
  for (const auto& [map_count, next_time] : {std::pair{1, 13.0}, std::pair{5, 26.0}, std::pair{5, 29.9}}) {
    const FetchFailures::FailureAction action =
        failures.record_failure({}, make_outputs(map_count), FetchError::rejected, {20, 15, 0_s, 0_s, now});
    CHECK_FALSE(action.should_abort);
    now += action.backoff;
    CHECK(now.value() == doctest::Approx(next_time).epsilon(0.001));
  }
  CHECK(failures.record_failure({}, make_outputs(5), FetchError::rejected, {20, 15, 0_s, 0_s, now})
            .should_abort);
}

TEST_CASE("a reducer checks its own health at every failure") {
  const Config config = read_config({});
  CHECK(FetchFailures(config)
            .record_failure({}, make_outputs(5), FetchError::silent, {100, 4, 0_s, 1_s, 200_s})
            .should_abort);
  CHECK_FALSE(FetchFailures(config)
                  .record_failure({}, make_outputs(4), FetchError::silent, {100, 4, 0_s, 1_s, 200_s})
                  .should_abort);
  // The fifth failure is not yet counted, so it is four against five copies.
  CHECK_FALSE(FetchFailures(config)
                  .record_failure({}, make_outputs(5), FetchError::silent, {100, 5, 0_s, 1_s, 200_s})
                  .should_abort);
}

TEST_CASE("reduces ramp up with the finished maps, to half of the containers while maps are pending") {
  const Config config = read_config({});
  TaskCounts job{.maps = 1000,
                 .finished_maps = 200,
                 .waiting_maps = 710,
                 .running_maps = 90,
                 .waiting_reduces = 90,
                 .running_reduces = 10};
  CHECK(count_reduce_requests(config, job) == 10);
  job.finished_maps = 800;
  job.waiting_maps = 110;
  CHECK(count_reduce_requests(config, job) == 40);
  job.waiting_maps = 0;
  CHECK(count_reduce_requests(config, job) == 90);
}

TEST_CASE("reduces are preempted immediately if there is no headroom, and otherwise after 300 s") {
  const Config config = read_config({});
  TaskCounts job{.waiting_maps = 8, .running_reduces = 10};
  CHECK(get_preemption_delay(config, job) == 0_s);
  CHECK(count_preemptions(config, job) == 5);
  job.waiting_maps = 2;
  CHECK(count_preemptions(config, job) == 2);
  job.headroom = 1;
  CHECK(get_preemption_delay(config, job) == 300_s);
}

TEST_CASE("the speculator selects the task with the largest gain, once 5% have finished, within its cap") {
  const Config config = read_config({});
  // A new attempt would end at 160 s; these end at 125, 200 and 250 s.
  const std::vector<SpeculationCandidate> candidates{{0, 0_s, 0.8}, {1, 0_s, 0.5}, {2, 50_s, 0.25}};
  TaskStatistics stats{.tasks = 100, .finished = 5, .total_duration = 300_s, .running = 3, .speculative = 9};
  CHECK(select_straggler(config, stats, candidates, 100_s) == 2);
  CHECK_FALSE(select_straggler(config, stats, std::span(candidates).first(1), 100_s));
  stats.speculative = 10;
  CHECK_FALSE(select_straggler(config, stats, candidates, 100_s));
  stats.running = 110;
  CHECK(select_straggler(config, stats, candidates, 100_s));
  stats.tasks = 101;
  CHECK_FALSE(select_straggler(config, stats, candidates, 100_s));
}

}  // namespace
}  // namespace faultline::yarn
