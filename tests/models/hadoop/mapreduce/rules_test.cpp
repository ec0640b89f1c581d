// Unit tests of Hadoop's rules. "Case N" is a conformance case derived from Hadoop's source.

#include <doctest/doctest.h>

#include <cmath>

#include "models/hadoop/mapreduce/rules/faulty_trackers.hpp"
#include "models/hadoop/mapreduce/rules/fetch_failures.hpp"
#include "models/hadoop/mapreduce/rules/heartbeat_schedule.hpp"
#include "models/hadoop/mapreduce/rules/job_blacklist.hpp"
#include "models/hadoop/mapreduce/rules/skip_ranges.hpp"
#include "sim/kernel/random.hpp"

namespace faultline::mapreduce {
namespace {

constexpr NodeId host_a{0};
constexpr NodeId host_b{1};

long round_to_millis(Seconds time) { return std::lround(time.value() * 1000); }

TEST_CASE("case 1: the heartbeat interval scales with the cluster size") {
  Config config = get_config_table().bind();
  CHECK(round_to_millis(compute_heartbeat_interval(config, 10)) == 300);
  CHECK(round_to_millis(compute_heartbeat_interval(config, 450)) == 4500);
  config.heartbeat_scaling = 2;
  config.heartbeats_per_second = 300;
  CHECK(round_to_millis(compute_heartbeat_interval(config, 100)) == 666);
  config.version = Version::v0_20;
  CHECK(round_to_millis(compute_heartbeat_interval(config, 10)) == 3000);
  CHECK(round_to_millis(compute_heartbeat_interval(config, 450)) == 5000);
}

TEST_CASE("ended attempts shorten the delay of an out-of-band heartbeat") {
  Config config = get_config_table().bind();
  CHECK(compute_heartbeat_delay(config, 3_s, 2) == 3_s);
  config.out_of_band = true;
  CHECK(compute_heartbeat_delay(config, 3_s, 0) == 3_s);
  CHECK(compute_heartbeat_delay(config, 3_s, 1) == 0_s);
  config.out_of_band_damper = 3;
  CHECK(round_to_millis(compute_heartbeat_delay(config, 3_s, 2)) == 428);
}

TEST_CASE("cases 5, 9b and 11a: a scan expires a tracker only after more than the expiry interval") {
  const Config config = get_config_table().bind();
  for (const Seconds last : {0_s, 10_s, 50_s, 199_s})
    CHECK(compute_expiry_time(config.expiry, 0_s, last) == 800_s);
  CHECK(compute_expiry_time(config.expiry, 0_s, 200_s) == 1000_s);
}

TEST_CASE("find_next_free matches a brute-force search of all heartbeats") {
  Random random{7};
  HeartbeatSchedule schedule(3_s);
  std::vector<WorkerId> free_trackers;
  for (const WorkerId tracker : IdRange<WorkerId>{50}) {
    schedule.add(tracker, random.draw_fraction());
    if (random.draw_index(3) == 0) free_trackers.push_back(tracker);
  }
  for (const WorkerId tracker : free_trackers) schedule.set_free(tracker, Slot::map, true);
  CHECK_FALSE(schedule.find_next_free_tracker(Slot::reduce, 0_s));
  Seconds now;
  for (int step = 0; step < 1000; ++step) {
    if (step % 100 == 0) schedule.set_interval(now, Seconds{1 + random.draw_fraction()});
    Seconds earliest = Seconds::make_unlimited();
    for (const WorkerId tracker : free_trackers)
      earliest = std::min(earliest, schedule.get_heartbeats(tracker).get_next_tick(now));
    REQUIRE(schedule.get_heartbeats(*schedule.find_next_free_tracker(Slot::map, now)).get_next_tick(now) ==
            earliest);
    now = earliest + Seconds{step % 2 == 0 ? 0 : random.draw_fraction()};
  }
}

// Most maps have just been copied, so the reducer never considers itself faulty.
constexpr ShuffleState healthy_shuffle{100, 99, 0_s, 100_s, 100_s};

FetchFailures::FailureAction fail_fetch(FetchFailures& failures, FetchError error = FetchError::refused,
                                        const ShuffleState& shuffle = healthy_shuffle) {
  return failures.record_failure(host_a, std::vector<FetchFailures::PendingOutput>(1), error, shuffle);
}

TEST_CASE("case 12: a reducer reports at multiples of the limit, and on read errors") {
  for (const bool notify_enabled : {true, false}) {
    Config config = get_config_table().bind();
    config.max_fetch_failures = 3;
    config.notify_read_errors = notify_enabled;
    FetchFailures failures(config);
    std::vector<int> reported;
    for (int number = 1; number <= 7; ++number) {
      const FetchError error = number == 7 ? FetchError::read : FetchError::refused;
      if (!fail_fetch(failures, error).reports.empty()) reported.push_back(number);
    }
    CHECK(reported == (notify_enabled ? std::vector{3, 6, 7} : std::vector{3, 6}));
  }
}

TEST_CASE("case 13: refused connections are first reported after 416189 ms of backoff") {
  const Config config = get_config_table().bind();
  FetchFailures failures(config);
  std::vector<long> backoffs;
  long total_backoff = 0;
  for (auto action = fail_fetch(failures); action.reports.empty(); action = fail_fetch(failures)) {
    backoffs.push_back(round_to_millis(action.backoff));
    total_backoff += backoffs.back();
  }
  CHECK(backoffs == std::vector<long>{12999, 16899, 21969, 28560, 37129, 48268, 62748, 81573, 106044});
  CHECK(total_backoff == 416189);
}

TEST_CASE("case 14: a map fails at three reports and half of the running reduces") {
  const auto count_required_reports = [](int reduces) {
    int reports = 1;
    while (!should_fail_map(get_config_table().bind(), reports, reduces)) ++reports;
    return reports;
  };
  CHECK(count_required_reports(1) == 3);
  CHECK(count_required_reports(6) == 3);
  CHECK(count_required_reports(10) == 5);
}

TEST_CASE("case 15: a reducer aborts only if it appears to be faulty, or after 30 failures") {
  const Config config = get_config_table().bind();
  const auto count_until_abort = [&](int copied, int maps) {
    FetchFailures failures(config);
    int number = 1;
    while (!fail_fetch(failures, FetchError::refused, {maps, copied, 0_s, 100_s, 520_s}).should_abort)
      ++number;
    return number;
  };
  CHECK(count_until_abort(9, 10) == 10);
  CHECK(count_until_abort(99, 100) == 30);
  CHECK(count_until_abort(2, 10) == 30);
  CHECK(count_until_abort(2, 459) == 45);
}

TEST_CASE("case 16: a job blacklists a host at four failures, until 25% of the cluster is listed") {
  const Config config = get_config_table().bind();
  JobBlacklist list(config);
  list.set_cluster_size(8);
  for (int failure = 0; failure < 3; ++failure) CHECK_FALSE(list.add_failure(host_a));
  CHECK(list.is_allowed(host_a));
  CHECK(list.add_failure(host_a));
  CHECK_FALSE(list.is_allowed(host_a));
  for (int failure = 0; failure < 4; ++failure) list.add_failure(host_b);
  CHECK(list.is_allowed(host_a));
  CHECK(list.is_allowed(host_b));
  list.add_failure(NodeId{2});
  CHECK(list.count_failures(NodeId{2}) == 0);
}

TEST_CASE("case 19: a host is listed only if its fault count is well above the mean") {
  const Config config = get_config_table().bind();
  for (const int other_faults : {0, 3}) {
    FaultyTrackers faulty(config, 1_s);
    for (int fault = 0; fault < 9 * other_faults; ++fault)
      faulty.add_fault(NodeId{1 + fault % 9}, 0_s, {10, 10});
    for (int fault = 0; fault < 3; ++fault) CHECK_FALSE(faulty.add_fault(host_a, 0_s, {10, 10}));
    CHECK(faulty.add_fault(host_a, 0_s, {10, 10}) == (other_faults == 0));
    CHECK_FALSE(faulty.is_excluded(host_a));
  }
}

TEST_CASE("no more hosts are listed once half of the cluster is listed") {
  Config config = get_config_table().bind();
  config.tracker_blacklists = 1;
  config.blacklist_threshold = 0;
  FaultyTrackers faulty(config, 1_s);
  for (const NodeId host : IdRange<NodeId>{4})
    CHECK(faulty.add_fault(host, 0_s, {6, 6}) == (to_index(host) < 3));
}

TEST_CASE("case 20: a fault expires twelve buckets after the start of its bucket") {
  FaultRing ring(10800_s, 900_s, 1000_s);
  ring.add(1000_s);
  CHECK(ring.count_faults(11700_s) == 1);
  CHECK(ring.count_faults(11700.001_s) == 0);
}

TEST_CASE("case 21: a fault on a bucket boundary is cleared 1 ms later") {
  FaultRing ring(10800_s, 900_s, 1_s);
  ring.add(1_s);
  ring.add(900_s);
  CHECK(ring.count_faults(900_s) == 2);
  CHECK(ring.count_faults(900.001_s) == 1);
}

TEST_CASE("the 1.2.1 graylist expires with the fault window; the 0.20 blacklist excludes a host for a day") {
  for (const Version version : {Version::v1_2_1, Version::v0_20}) {
    Config config = get_config_table().bind();
    config.version = version;
    FaultyTrackers faulty(config, 1_s);
    for (int fault = 0; fault < 4; ++fault) faulty.add_fault(host_a, 0_s, {10, 10});
    const bool is_v0_20 = version == Version::v0_20;
    CHECK(faulty.is_excluded(host_a) == is_v0_20);
    const Seconds last_instant = is_v0_20 ? 86400_s : 10799_s;
    CHECK(faulty.age_faults(last_instant).empty());
    CHECK(faulty.age_faults(last_instant + 0.001_s) == std::vector{host_a});
    CHECK(faulty.count_faults(host_a) == (is_v0_20 ? 3 : 0));
  }
}

TEST_CASE("skipping halves the range around a bad record with each failed attempt") {
  const auto count_until_skip = [](SkipRanges::Rules rules) {
    SkipRanges ranges;
    int failures = 0;
    for (; !ranges.can_skip_bad_record(rules) && failures < 99; ++failures)
      ranges.record_failure(rules, failures);
    return failures;
  };
  CHECK(count_until_skip({1, 2, 1}) == 3);
  CHECK(count_until_skip({1, 2, 8}) == 6);
  CHECK(count_until_skip({4, 0, 8}) == 2);
  CHECK(count_until_skip({0, 2, 1}) == 99);
}

}  // namespace
}  // namespace faultline::mapreduce
