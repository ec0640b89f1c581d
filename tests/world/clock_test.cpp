#include "sim/kernel/clock.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "sim/kernel/random.hpp"

namespace faultline {
namespace {

void run_all_timers(Clock& clock) {
  while (!clock.get_next_due_time().is_unlimited()) {
    clock.advance_to(clock.get_next_due_time());
    clock.fire_next_timer();
  }
}

TEST_CASE("timers fire in time order, then in the order in which they were last set") {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    Random random{seed};
    Clock clock;
    std::deque<Timer> timers;
    for (int created = 0; created < 40; ++created) timers.emplace_back(clock);
    std::vector<std::pair<Seconds, std::size_t>> expected;
    std::vector<std::pair<Seconds, std::size_t>> fired;
    for (int step = 0; step < 200; ++step) {
      const std::size_t timer = random.draw_index(timers.size());
      std::erase_if(expected, [&](const auto& entry) { return entry.second == timer; });
      if (random.draw_index(4) == 0) {
        timers[timer].cancel();
        continue;
      }
      const Seconds time{static_cast<double>(random.draw_index(10))};
      timers[timer].schedule_at(time, [&, timer] { fired.emplace_back(clock.now(), timer); });
      expected.emplace_back(time, timer);
    }
    std::ranges::stable_sort(expected, {}, [](const auto& entry) { return entry.first; });
    run_all_timers(clock);
    CHECK(fired == expected);
  }
}

TEST_CASE("a moved timer fires once, and a destroyed timer never fires") {
  Clock clock;
  int fired = 0;
  Timer target{clock};
  {
    Timer moved{clock};
    Timer destroyed{clock};
    moved.schedule_at(1_s, [&] { fired += 1; });
    destroyed.schedule_at(1_s, [&] { fired += 10; });
    target = std::move(moved);
  }
  run_all_timers(clock);
  CHECK(fired == 1);
}

TEST_CASE("get_next_tick returns a strictly later time despite rounding error") {
  const PeriodicSchedule schedule{0.1_s, 0.3_s};
  Seconds time = schedule.phase;
  for (int tick = 0; tick < 10'000; ++tick) time = schedule.get_next_tick(time);
  CHECK(time.value() == doctest::Approx(3000.1).epsilon(1e-12));
  CHECK(schedule.get_last_tick(0.69_s).value() == doctest::Approx(0.4));
  CHECK(schedule.get_last_tick(0.7_s).value() == doctest::Approx(0.7));
}

}  // namespace
}  // namespace faultline
