// Unit tests of Flink's checkpoint, heartbeat and restart rules, without simulation.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "models/flink/checkpoint_coordinator.hpp"
#include "models/flink/flink.hpp"
#include "models/flink/restart_strategy.hpp"

namespace faultline::flink {
namespace {

using Times = std::vector<double>;

Config make_checkpoint_config(Seconds interval, Seconds min_pause = 0_s) {
  Config config = get_config_table().bind();
  config.interval = interval;
  config.min_pause = min_pause;
  return config;
}

/// The start times in the first 70 s of checkpoints that each take `duration`, given `first_tick`.
Times compute_start_times(const Config& config, int first_tick, Seconds duration) {
  CheckpointCoordinator coordinator(config);
  coordinator.start(Seconds(first_tick) - config.min_pause, 0);
  std::vector<std::pair<CheckpointId, Seconds>> ends;
  Times times;
  for (Seconds now; now < 70_s; now += 1_s) {
    for (const auto& [id, end] : ends) {
      if (end == now) coordinator.complete_checkpoint(id, now);
    }
    if (const auto id = coordinator.find_expired_checkpoint(now)) coordinator.fail_checkpoint(*id);
    if (const auto id = coordinator.trigger_checkpoint(now)) {
      times.push_back(now.value());
      ends.emplace_back(*id,
                        duration > config.checkpoint_timeout ? Seconds::make_unlimited() : now + duration);
    }
  }
  return times;
}

TEST_CASE("ticks are one period apart, and the pause can lengthen the period") {
  CHECK(compute_start_times(make_checkpoint_config(20_s), 4, 3_s) == Times{4, 24, 44, 64});
  CHECK(compute_start_times(make_checkpoint_config(10_s, 30_s), 4, 1_s) == Times{4, 35, 66});
}

TEST_CASE("slow checkpoints run back to back, or a pause apart") {
  CHECK(compute_start_times(make_checkpoint_config(10_s), 4, 25_s) == Times{4, 29, 54});
  CHECK(compute_start_times(make_checkpoint_config(10_s, 5_s), 4, 25_s) == Times{4, 34, 64});
}

TEST_CASE("several checkpoints may be pending concurrently") {
  Config config = make_checkpoint_config(10_s);
  config.max_concurrent = 2;
  CHECK(compute_start_times(config, 4, 25_s) == Times{4, 14, 29, 39, 54, 64});
}

TEST_CASE("an expired checkpoint starts no pause") {
  Config config = make_checkpoint_config(10_s, 5_s);
  config.checkpoint_timeout = 20_s;
  CHECK(compute_start_times(config, 4, 25_s) == Times{4, 24, 44, 64});
}

TEST_CASE("the first tick lies between the pause and the period, in whole milliseconds") {
  CheckpointCoordinator coordinator(make_checkpoint_config(10_s, 4_s));
  for (const auto& [sample, tick] :
       {std::pair{0.0, 104.0}, {0.5, 107.0}, {0.25001, 105.5}, {0.999999, 110.0}}) {
    coordinator.start(100_s, sample);
    CHECK(coordinator.get_next_event_time().value() == doctest::Approx(tick).epsilon(1e-9));
  }
}

TEST_CASE("ticks at which a task is not running are dropped") {
  CheckpointCoordinator coordinator(make_checkpoint_config(10_s));
  coordinator.start(4_s, 0);
  coordinator.drop_ticks(27_s);
  CHECK_FALSE(coordinator.trigger_checkpoint(27_s));
  CHECK(coordinator.get_next_event_time() == 34_s);
}

TEST_CASE("failures count once each, until a success or a failover") {
  Config config = make_checkpoint_config(1_s);
  config.tolerable_failures = 1;
  config.max_concurrent = 2;
  CheckpointCoordinator coordinator(config);
  coordinator.start(0_s, 0);
  Seconds now;
  const auto trigger_next = [&] { return coordinator.trigger_checkpoint(now += 1_s).value(); };

  const CheckpointId first = trigger_next();
  CHECK_FALSE(coordinator.fail_checkpoint(first));
  CHECK_FALSE(coordinator.fail_checkpoint(first));
  CHECK(coordinator.fail_checkpoint(trigger_next()));
  CHECK_FALSE(coordinator.fail_checkpoint(trigger_next()));

  const CheckpointId subsumed = trigger_next();
  coordinator.complete_checkpoint(trigger_next(), now);
  CHECK_FALSE(coordinator.fail_checkpoint(subsumed));

  const CheckpointId aborted = trigger_next();
  coordinator.stop();
  CHECK(coordinator.get_next_event_time().is_unlimited());
  CHECK_FALSE(coordinator.fail_checkpoint(aborted));
  coordinator.start(now, 0);
  CHECK_FALSE(coordinator.fail_checkpoint(trigger_next()));
  CHECK(coordinator.fail_checkpoint(trigger_next()));
}

TEST_CASE("by default, a refusing worker expires in 10 to 20 s and an unresponsive one in 40 to 50 s") {
  Config config = get_config_table().bind();
  CHECK(compute_heartbeat_deadline(config, 0, 100_s, ConnectionResult::refused) == 120_s);
  CHECK(compute_heartbeat_deadline(config, 0, 109_s, ConnectionResult::refused) == 120_s);
  CHECK(compute_heartbeat_deadline(config, 0, 100_s, ConnectionResult::unreachable) == 150_s);
  CHECK(compute_heartbeat_deadline(config, 0, 109_s, ConnectionResult::frozen) == 150_s);
  config.rpc_failure_threshold = -1;
  CHECK(compute_heartbeat_deadline(config, 0, 109_s, ConnectionResult::refused) == 150_s);
}

/// The delay that follows each failure, or -1 where the job fails.
Times compute_delays(const Config& config, const Times& failures, std::uint64_t seed = 1) {
  RestartStrategy strategy(config, Random{seed});
  Times waits;
  for (const double time : failures) {
    const std::optional<Seconds> restart = strategy.handle_failure(Seconds{time});
    waits.push_back(restart ? std::round((restart->value() - time) * 1000) / 1000 : -1);
  }
  return waits;
}

Config make_restart_config(RestartType type) {
  Config config = get_config_table().bind();
  config.restart_type = type;
  config.jitter = 0;
  return config;
}

TEST_CASE("a job restarts by default only if it takes checkpoints") {
  CHECK(compute_delays(get_config_table().bind(), {0}) == Times{-1});
  CHECK(make_checkpoint_config(10_s).get_restart_type() == RestartType::exponential_delay);
}

TEST_CASE("fixed-delay counts all failures, and failure-rate only those within its interval") {
  CHECK(compute_delays(make_restart_config(RestartType::fixed_delay), {0, 1e6}) == Times{1, -1});
  Config config = make_restart_config(RestartType::failure_rate);
  CHECK(compute_delays(config, {0, 61, 121}) == Times{1, 1, -1});
  config.rate_failures = 2;
  config.rate_interval = 100_s;
  config.rate_delay = 3_s;
  CHECK(compute_delays(config, {0, 50, 101, 150}) == Times{3, 3, 3, -1});
}

TEST_CASE("exponential-delay grows to its cap") {
  Times failures;
  for (int failure = 0; failure < 12; ++failure) failures.push_back(100.0 * failure);
  CHECK(compute_delays(make_restart_config(RestartType::exponential_delay), failures) ==
        Times{1, 1.5, 2.25, 3.375, 5.062, 7.593, 11.39, 17.085, 25.628, 38.443, 57.665, 60});
}

TEST_CASE("exponential-delay merges failures, resets after the threshold, and exhausts its attempts") {
  Config config = make_restart_config(RestartType::exponential_delay);
  config.initial_backoff = 4_s;
  config.backoff_multiplier = 2;
  config.reset_threshold = 100_s;
  config.attempts_before_reset = 2;
  CHECK(compute_delays(config, {0, 1, 4, 10, 118, 200, 300}) == Times{4, 3, 0, 8, 4, 8, -1});
}

TEST_CASE("a new JobManager starts from the initial delay, but does not repeat the jitter") {
  Config config = make_restart_config(RestartType::exponential_delay);
  config.jitter = 0.1;
  config.backoff_multiplier = 10;
  RestartStrategy strategy(config, Random{0});
  Times second_delays;
  for (int leader = 0; leader < 2; ++leader) {
    CHECK(strategy.handle_failure(0_s).value() <= 1.1_s);
    second_delays.push_back((strategy.handle_failure(100_s).value() - 100_s).value());
    strategy.clear_failures();
  }
  CHECK(second_delays[0] != second_delays[1]);
}

TEST_CASE("jitter is one-sided at first and vanishes at the cap") {
  Config config = make_restart_config(RestartType::exponential_delay);
  config.jitter = 0.1;
  config.backoff_multiplier = 10;
  std::vector<Times> samples(3);
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Times waits = compute_delays(config, {0, 100, 200}, seed);
    for (std::size_t attempt = 0; attempt < samples.size(); ++attempt)
      samples[attempt].push_back(waits[attempt]);
  }
  CHECK(std::ranges::min(samples[0]) == 1);
  CHECK(std::ranges::max(samples[0]) == doctest::Approx(1.095).epsilon(0.003));
  CHECK(std::ranges::min(samples[1]) == doctest::Approx(9.05).epsilon(0.005));
  CHECK(std::ranges::max(samples[1]) == doctest::Approx(10.95).epsilon(0.005));
  CHECK(std::ranges::count(samples[2], 60) == 200);
}

}  // namespace
}  // namespace faultline::flink
