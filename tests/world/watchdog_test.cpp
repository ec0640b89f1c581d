#include "sim/world/watchdog.hpp"

#include <doctest/doctest.h>

#include <format>
#include <functional>

#include "tests/support/bare_world.hpp"
#include "tests/support/simulation.hpp"

namespace faultline {
namespace {

/// Counts events, 1 s apart and each with the entries from `add_entries`, until a watchdog with an event
/// limit of 1,600 expires. Stops at 100,000.
int count_events_to_expiry(const std::function<void(int, std::vector<Event>&)>& add_entries,
                           double unmetered_per_event = 0) {
  EventLog event_log;
  event_log.entries.push_back({0_s, event::JobSubmitted{}});
  int event_count = 0;
  Watchdog watchdog{1600, event_log, [&] { return Work{unmetered_per_event * event_count}; }};
  while (!watchdog.has_expired() && event_count < 100'000) {
    std::vector<Event> entries;
    add_entries(++event_count, entries);
    for (Event& entry : entries) event_log.entries.push_back({1_s * event_count, std::move(entry)});
    watchdog.count_event(1_s * event_count);
  }
  return event_count;
}

Event make_computed(double work) { return event::WorkComputed{NodeId{0}, 0_s, Work{work}}; }
Event make_lost(double work) { return event::WorkAccounted{JobId{0}, WorkOutcome::lost, {Work{work}, {}}}; }

TEST_CASE("the watchdog expires on idle events, and sooner if all work is discarded") {
  // The first check, after 100 events, reads the job submission.
  CHECK(count_events_to_expiry([](int, auto&) {}) == 100 + 1600);
  CHECK(count_events_to_expiry([](int, auto& entries) { entries = {make_computed(5), make_lost(5)}; }) ==
        100 + 600);
}

TEST_CASE("the watchdog does not expire while there is progress or no job is open") {
  const auto every_1000th = [](const Event& entry) {
    return [=](int event, std::vector<Event>& entries) {
      if (event % 1000 == 0) entries = {entry};
    };
  };
  CHECK(count_events_to_expiry(every_1000th(make_computed(1))) == 100'000);
  CHECK(count_events_to_expiry(every_1000th(event::CounterIncremented{Counter::checkpoints})) == 100'000);
  CHECK(count_events_to_expiry(every_1000th(event::JobSubmitted{})) == 100'000);
  CHECK(count_events_to_expiry([](int, auto&) {}, 1e-3) == 100'000);
  CHECK(count_events_to_expiry([](int, auto& entries) { entries = {make_computed(5), make_lost(4)}; }) ==
        100'000);
  CHECK(count_events_to_expiry([](int event, auto& entries) {
          if (event == 1) entries = {event::JobEnded{}};
        }) == 100'000);
  // Re-executing work after one large loss is progress, although it stays below the previous maximum.
  CHECK(count_events_to_expiry([](int event, auto& entries) {
          entries = {event == 1 ? make_computed(1e6) : event == 500 ? make_lost(1e6) : make_computed(1)};
        }) == 100'000);
}

TEST_CASE("a zero-time or near-zero-time loop throws an error with the simulated time") {
  for (const Seconds step : {0_s, 1e-12_s}) {
    const auto run_loop = [step](World& world, Measurements&) {
      Timer timer{world.get_clock()};
      const Callback reschedule = [&] { timer.schedule_after(step, [&] { reschedule(); }); };
      timer.schedule_at(7_s, reschedule);
      world.run();
    };
    CHECK_THROWS_WITH(run_in_world(R"({"nodes_per_rack": 1})", "", run_loop),
                      doctest::Contains("simulated time does not advance at 7"));
  }
}

EventLog simulate_failing_job(std::string_view task_time) {
  return simulate_scenario(std::format(R"({{
    "cluster": {{"nodes_per_rack": 1}}, "workload": {{"stages": [{{"tasks": 1, "task_time": "{}"}}]}},
    "faults": [{{"kind": "task-error", "probability": 1}}], "horizon": "10y",
    "strategies": {{"it": {{"engine": "mpi", "overheads": "none", "resubmit": {{"max": "unlimited"}}}}}}}})",
                                       task_time));
}

TEST_CASE("an endlessly resubmitted job is stopped early as stuck, with its failure cause") {
  const EventLog event_log = simulate_failing_job("100s");
  const auto ended = get_events<event::JobEnded>(event_log).at(0);
  CHECK(ended.outcome == JobOutcome::stuck);
  CHECK(ended.cause ==
        "stopped early without progress: resubmitted repeatedly: aborted: a task threw an error");
  CHECK(event_log.end < 86400_s * 3650);
}

TEST_CASE("a job that fails immediately is resubmitted with growing delays, so that time advances") {
  const EventLog event_log = simulate_failing_job("0s");
  CHECK(get_events<event::JobEnded>(event_log).at(0).cause ==
        "resubmitted repeatedly: aborted: a task threw an error");
  CHECK(event_log.end == 86400_s * 3650);
  // 1,000 without delay, 100 in the first second, and then 1% more time with each: ln(3.15e8) / ln(1.01).
  CHECK(static_cast<double>(get_events<event::JobResubmitted>(event_log).size()) ==
        doctest::Approx(1100 + 1967).epsilon(0.002));
}

}  // namespace
}  // namespace faultline
