#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <format>

#include "tests/scenario/fixture.hpp"
#include "tests/support/shared_file.hpp"

namespace faultline::test {
namespace {

Workload read_swim_workload(const std::string& path, std::vector<Override> overrides = {}) {
  overrides.insert(overrides.begin(), {{"workload.stages", "null"}, {"workload.trace", path}});
  return parse_small_scenario(overrides).scenario.workload;
}

Workload parse_swim_workload(std::string_view content, const std::vector<Override>& overrides = {}) {
  return read_swim_workload(TempFile{"jobs.tsv", content}.get_path(), overrides);
}

Seconds get_mean_task_time(const Stage& stage) { return std::get<Distribution>(stage.task_time).mean; }

TEST_CASE("a SWIM row becomes a map and, if it shuffles, a reduce") {
  constexpr std::string_view rows =
      "sort\t10\t10\t1000\t600\t200\nempty\t30\t5\t0\t0\t0\ngenerate\t25\t15\t0\t0\t950\n";
  const Workload workload = parse_swim_workload(rows, {{"workload.split_size", "100B"},
                                                       {"workload.bytes_per_reduce", "250B"},
                                                       {"workload.map_rate", "8B/s"},
                                                       {"workload.reduce_rate", "2B/s"}});
  REQUIRE(workload.jobs.size() == 3);
  const Stage& map = workload.jobs.front().stages.front();
  const Stage& reduce = workload.jobs.front().stages.back();
  CHECK(map.tasks == 10);
  CHECK(get_mean_task_time(map) == 20_s);  // 1600 B at 8 B/s over ten tasks
  CHECK(map.output == Bytes{600});
  CHECK(reduce.tasks == 3);
  CHECK(get_mean_task_time(reduce) == 400_s / 3);
  CHECK(reduce.blocking);
  CHECK(reduce.from.size() == 1);

  const Job& generate = workload.jobs[JobId{1}];
  CHECK(generate.submit == 25_s);
  CHECK(generate.stages.size() == 1);
  CHECK(generate.stages.front().tasks == 10);
  CHECK(workload.jobs.back().stages.front().tasks == 1);
  CHECK(parse_swim_workload(rows, {{"workload.max_jobs", "2"}}).jobs.back().name == "generate");
}

TEST_CASE("a SWIM file parses identically in all supported formats") {
  for (const char* content :
       {"\xEF\xBB\xBFj\t5\t5\t7000\t8\t9\r\n\r\n",
        "Jobs of 2009\njob,submit,gap,input,shuffle,output\nj,5,5,7000,8,9",
        "# by hand\nj   5 5  7e3 8 9\nTotal 5 5 7000 8 9\n", "\"j\";\"5\";5.0;7000;8;9;\n;;;;;\n"}) {
    const Workload workload = parse_swim_workload(content);
    REQUIRE(workload.jobs.size() == 1);
    CHECK(workload.jobs.front().name == "j");
    CHECK(workload.jobs.front().stages.front().input == Bytes{7000});
    CHECK(workload.jobs.front().stages.back().output == Bytes{9});
  }
}

TEST_CASE("an invalid SWIM row is rejected with its line number") {
  const auto get_error = [](const char* content) {
    return capture_error([&] { parse_swim_workload(content); });
  };
  CHECK_CONTAINS(get_error("a\t1\t1\t1\t1\t1\nb\t2\t1\t1\t1\n"), "jobs.tsv:2: expected 6 columns");
  CHECK_CONTAINS(get_error("a\t1\t1\t7,000\t1\t1\n"), R"(jobs.tsv:1: column 4 (input): "7,000")");
  CHECK_CONTAINS(get_error("a\t1\t1\t1\t-1\t1\n"), "column 5 (shuffle)");
  CHECK_CONTAINS(get_error("job,submit,gap,output,shuffle,input\na,1,1,1,1,1"), "SWIM's order");
  CHECK_CONTAINS(get_error("\n"), "no jobs");
  CHECK_CONTAINS(capture_error([] { read_swim_workload(TempFile{"jobs.gz", "plain text"}.get_path()); }),
                 "truncated or corrupt gzip file");
}

TEST_CASE("a gzipped trace is resolved relative to the scenario file") {
  // "j 5 5 7 8 9"
  constexpr std::array<unsigned char, 29> zipped{31,  139, 8,   0,  0,   0,   0, 0,  2, 3,
                                                 203, 82,  48,  5,  66,  115, 5, 11, 5, 75,
                                                 0,   162, 199, 76, 165, 11,  0, 0,  0};
  const std::string bytes{zipped.begin(), zipped.end()};
  const auto parse_gzipped = [](std::string_view content) {
    const TempFile file{"jobs.tsv.gz", content};
    return parse_scenario(R"({"cluster": {"nodes_per_rack": 1}, "workload": {"trace": "jobs.tsv.gz"}})",
                          file.get_directory() + "/s.json", get_fake_catalog());
  };
  CHECK(parse_gzipped(bytes).scenario.workload.jobs.front().stages.back().output == Bytes{9});
  CHECK_CONTAINS(capture_error([&] { parse_gzipped(bytes.substr(0, 16)); }), "cannot read");
}

TEST_CASE("the Facebook traces match their published totals") {
  struct TraceTotals {
    std::string_view file;
    std::size_t jobs;
    double last_submit, input, shuffle, output;
    int map_only;
  };
  for (const TraceTotals& expected :
       {TraceTotals{"FB-2009_samples_24_times_1hr_0.tsv", 5894, 86404, 26886497357605, 22216712306762,
                    6852686303142, 4448},
        TraceTotals{"FB-2010_samples_24_times_1hr_0.tsv.gz", 24442, 86408, 1082621755403831, 437891230970678,
                    339413094842194, 8324}}) {
    const auto path = find_shared_file(std::format("data/workloads/{}", expected.file));
    if (!path) return;
    const Workload workload = read_swim_workload(*path);
    TraceTotals actual{};
    for (const Job& job : workload.jobs) {
      actual.input += job.stages.front().input.value();
      actual.output += job.stages.back().output.value();
      actual.shuffle += job.stages.size() == 2 ? job.stages.front().output.value() : 0;
      actual.map_only += job.stages.size() == 1 ? 1 : 0;
    }
    CHECK(workload.jobs.size() == expected.jobs);
    CHECK(workload.jobs.back().submit.value() == expected.last_submit);
    CHECK(actual.input == expected.input);
    CHECK(actual.shuffle == expected.shuffle);
    CHECK(actual.output == expected.output);
    CHECK(actual.map_only == expected.map_only);
  }
}

constexpr Seconds day{86400};

std::string format_log_event(std::string_view node, double days, std::string_view transition,
                             std::string_view type) {
  return std::format(
      R"({{"node_id": "{}", "event_time": {}, "event_type": "fault_{}", "fault_type": {{"Class": "{}"}}}})",
      node, days, transition, type);
}

ScenarioFile parse_trace_scenario(const std::vector<std::string>& events, const std::string& fleet = "null") {
  std::string list;
  for (const std::string& text : events) list += (list.empty() ? "" : ",\n") + text;
  const TempFile file{"log.json", '[' + list + ']'};
  return parse_small_scenario({{"faults.0.trace", file.get_path()}, {"faults.0.fleet", fleet}});
}

TEST_CASE("end events are paired by node and fault type in any row order") {
  std::vector events{format_log_event("a", 2, "start", "GPU"), format_log_event("a", 3, "start", "NIC"),
                     format_log_event("a", 3.5, "end", "NIC"), format_log_event("b", 4, "start", "GPU"),
                     format_log_event("b", 4, "end", "GPU"),   format_log_event("b", 5, "start", "NIC"),
                     format_log_event("a", 10, "end", "GPU")};
  SUBCASE("oldest first") {}
  SUBCASE("newest first") { std::ranges::reverse(events); }
  const ScenarioFile file = parse_trace_scenario(events);
  const auto& trace = std::get<FaultTrace>(file.scenario.faults.front());
  REQUIRE(trace.outages.size() == 4);
  CHECK(trace.span == 8 * day);
  CHECK(trace.outages[0].duration == 8 * day);
  CHECK(trace.outages[1].start == day);
  CHECK(trace.outages[1].duration == day / 2);
  CHECK(trace.outages[2].server == 1);
  CHECK(trace.outages[2].duration == 0_s);
  CHECK(trace.outages[3].duration.is_unlimited());
  CHECK(trace.fleet_size == 6);
  REQUIRE(file.diagnostics.size() == 1);
  CHECK_CONTAINS(file.diagnostics.front().message,
                 "fleet of 6, the node MTBF is 12 d");  // 6 nodes x 8 days / 4 faults

  CHECK(parse_trace_scenario(events, "2").diagnostics.empty());
  CHECK_CONTAINS(capture_error([&] { parse_trace_scenario(events, "1"); }), "below the 2 servers");
}

TEST_CASE("an end event of another type closes the node's oldest outage") {
  const ScenarioFile file = parse_trace_scenario(
      {format_log_event("a", 1, "start", "GPU"), format_log_event("a", 3, "end", "GPU (replaced)")});
  CHECK(std::get<FaultTrace>(file.scenario.faults.front()).outages[0].duration == 2 * day);
}

TEST_CASE("an invalid failure log is rejected with its line number") {
  const std::string first = format_log_event("a", 1, "start", "GPU");
  CHECK_CONTAINS(
      capture_error([&] { parse_trace_scenario({first, format_log_event("a", 2, "over", "GPU")}); }),
      "log.json:2:35: 1.event_type");
  CHECK_CONTAINS(
      capture_error([&] { parse_trace_scenario({first, format_log_event("a", 1.7e9, "end", "GPU")}); }),
      "not a number of days");
  CHECK_CONTAINS(capture_error([&] { parse_trace_scenario({first, "{}"}); }), R"("event_time" is required)");
  CHECK_CONTAINS(capture_error([&] { parse_trace_scenario({first}); }), "spans no time");
  CHECK_CONTAINS(capture_error([&] { parse_trace_scenario({}); }), "no fault_start");
}

TEST_CASE("the InfiniteHBD log matches its published statistics") {
  const auto path = find_shared_file("data/failures/infinitehbd-fault_trace.json");
  if (!path) return;
  const auto trace =
      std::get<FaultTrace>(parse_small_scenario({{"faults.0.trace", *path}}).scenario.faults.front());
  Seconds downtime;
  for (const FaultTrace::Outage& outage : trace.outages) downtime += outage.duration;
  CHECK(trace.outages.size() == 584);
  CHECK(trace.fleet_size == 231);
  CHECK(trace.span / day == doctest::Approx(348.9798 - 3.8955));
  CHECK(downtime / 584 / 3600_s == doctest::Approx(132.840));
  CHECK(std::ranges::count(trace.outages, 0_s, &FaultTrace::Outage::duration) == 14);
}

}  // namespace
}  // namespace faultline::test
