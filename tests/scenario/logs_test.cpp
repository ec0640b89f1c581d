#include <format>

#include "sim/scenario/presets.hpp"
#include "tests/scenario/logs/reading.hpp"

namespace faultline::test {
namespace {

/// Two nodes fail 26.5 hours apart, for 90 and for 1,440.5 minutes.
void check_two_outages(std::string_view text, const LogKeys& options = {}) {
  CAPTURE(std::string{text});
  const logs::FailureLog log = read_log(text, options);
  REQUIRE(log.failures.size() == 2);
  CHECK(log.server_count == 2);
  CHECK(log.failures[1].start.value() == doctest::Approx(26.5 * 3600));
  CHECK(log.failures[0].repair.value_or(0_s).value() == doctest::Approx(90 * 60));
  CHECK(log.failures[1].repair.value_or(0_s).value() == doctest::Approx(1440.5 * 60));
}

TEST_CASE("an outage table parses identically in all supported formats") {
  for (const char* text :
       {"node,start,end\na,2024-01-13 10:00,2024-01-13 11:30\nb,2024-01-14T12:30:00Z,2024-01-15 "
        "13:30:30+01:00\n",
        "\xEF\xBB\xBFOutages;;\r\n;;\r\nHost Name;Downtime (min);Failed At\r\nb;1.440,5;14.01.2024 "
        "12:30\r\na;90;13.01.2024 10:00\r\nTotal;1.530,5;\r\n",
        "server\tdown time\trepair time\na\t1/13/24 10:00 AM\t1h 30min\nb\t1/14/24 12:30 PM\t1 days "
        "00:00:30\n",
        "date,time,machine,duration\n,,,min\n13 Jan 2024,10:00,a,90\n\"Jan 14, 2024\",12:30,b,\"1,440.5\"\n",
        "nodeId|startTime|endTime\na|1705140000000|1705145400000\nb|1705235400000|1705321830000\n",
        "node,start,end\na,45304.4166666667,45304.4791666667\nb,45305.5208333333,45306.5211805556\n",
        "node,start_h,ttr_s\ra,1,5400\rb,27.5,86430\r",
        "host,time,state\na,2024-01-13 10:00,DOWN\na,2024-01-13 11:30,up\nb,2024-01-14 "
        "12:30,down\nb,2024-01-15 12:30:30,up\n"})
    check_two_outages(text);
}

TEST_CASE("log options select columns and units when headings are not recognized") {
  constexpr std::string_view table =
      "wer,wann,bis,lang,ort\na,1,2.5,90,x\nc,2,3,4,y\nb,27.5,51.508333333,1440.5,X\n";
  LogKeys options{{"start_column", "Wann"},
                  {"end_column", "bis"},
                  {"node_column", "wer"},
                  {"where", "ort=x"},
                  {"time_unit", "h"}};
  check_two_outages(table, options);
  options.erase("end_column");
  options["duration_column"] = "lang";
  CHECK_CONTAINS(get_log_error(table, options), "--duration-unit");
  options["duration_unit"] = "min";
  check_two_outages(table, options);
  options["where"] = "ort=z";
  CHECK_CONTAINS(get_log_error(table, options), "no row has");
  CHECK_CONTAINS(get_log_error(table), "--start-column");
}

TEST_CASE("ambiguous day-first or month-first dates require date_order") {
  constexpr std::string_view table = "start\n01/02/2024\n02/02/2024\n";
  CHECK_CONTAINS(get_log_error(table),
                 R"(log.csv:2: column "start": "01/02/2024" could be day-first or month-first)");
  CHECK_CONTAINS(get_log_error(table), "--date-order day-first");
  LogKeys options;
  options["date_order"] = "day-first";
  CHECK(read_log(table, options).span == 86400_s);
  options["date_order"] = "month-first";
  CHECK(read_log(table, options).span == 31 * 86400_s);
  CHECK_CONTAINS(get_log_error("start\n13/02/2024\n02/14/2024\n"), "is not day-first");
}

TEST_CASE("two-digit years may come first or last") {
  CHECK(read_log("start\n24-01-01\n24-01-20\n").span == 19 * 86400_s);
  CHECK(read_log("start\n01/01/24\n20/01/24\n").span == 19 * 86400_s);
  constexpr std::string_view table = "start\n24-01-13\n24-01-14\n";
  CHECK_CONTAINS(get_log_error(table), "could be day-first or year-first");
  LogKeys options;
  options["date_order"] = "year-first";
  CHECK(read_log(table, options).span == 86400_s);
}

TEST_CASE("an invalid cell is rejected with its line number") {
  const std::string prefix = "start;end;duration_min\r\n\r\n2024-01-13;;5\r\n";
  CHECK_CONTAINS(get_log_error(prefix + "2024-02-30;;5"), R"(log.csv:4: column "start")");
  CHECK_CONTAINS(get_log_error(prefix + "2024-02-03;;about 5"), R"("about 5" is not)");
  CHECK_CONTAINS(get_log_error(prefix + "2024-02-03;;1.440"), "ambiguous decimal mark");
  CHECK_CONTAINS(get_log_error(prefix + "2024-02-03;2024-02-02;"), "is before the start");
  CHECK_CONTAINS(get_log_error(prefix + ";;5"), "has no start time");
  CHECK_CONTAINS(get_log_error("start\n1\n2\n"), "--time-unit");
}

TEST_CASE("an end time with no date is within a day of the start") {
  for (const char* table : {"start,end\n2024-01-13 23:50,00:10\n2024-01-14 10:00,23:00+12:00\n",
                            "date,start,end\n2024-01-13,23:50,12:10+12:00\n2024-01-14,10:00,11:00\n"}) {
    const logs::FailureLog log = read_log(table);
    CHECK(log.failures.at(0).repair == 1200_s);
    CHECK(log.failures.at(1).repair == 3600_s);
  }
}

TEST_CASE("an out-of-range time is rejected") {
  CHECK_CONTAINS(get_log_error("start_d\n1\n1e308\n"),
                 R"(log.csv:3: column "start_d": "1e308" is too large)");
}

/// Returns one failure row for each of the first 28 days of March 2024.
std::string make_march_rows(std::string_view node = "n") {
  std::string rows;
  for (int day = 1; day <= 28; ++day) rows += std::format("{},2024-03-{:02} 10:00,5\n", node, day);
  return rows;
}
const std::string outage_headings = "node,start,downtime_min\n";

TEST_CASE("an outlier date is rejected with its line number unless longest_gap allows it") {
  const auto make_log_with = [](std::string_view date) {
    return std::format("{}{}x,{},5\n", outage_headings, make_march_rows(), date);
  };
  CHECK_CONTAINS(get_log_error(make_log_with("1970-01-01 00:00")),
                 "log.csv:30: this date is 19783 d 10 h before the rest");
  CHECK_CONTAINS(get_log_error(make_log_with("2042-03-10 10:00")), "after the rest of the log");
  CHECK_CONTAINS(get_log_error(make_log_with("2023-03-10 10:00")), "--longest-gap 357d");
  CHECK(read_log(make_log_with("2024-01-01 10:00")).span == (31 + 29 + 27) * 86400_s);
  LogKeys options;
  options["longest_gap"] = "357d";
  CHECK(read_log(make_log_with("2023-03-10 10:00"), options).span == (357 + 27) * 86400_s);

  CHECK(read_log("start\n2021-01-01\n2024-01-01\n2024-01-02\n").failures.size() ==
        3);  // too few rows to detect an outlier
  CHECK_CONTAINS(get_log_error("start_s\n1705140000\n0\n1705240000\n"), "log.csv:3: this date is");
  CHECK_CONTAINS(get_log_error("start,end\n2024-01-01,2099-12-31\n2024-01-02,2024-01-03\n"),
                 "log.csv:2: this outage ends");
  CHECK_CONTAINS(get_log_error(R"([{"node_id": "a", "event_time": 19800, "event_type": "fault_start"},
                           {"node_id": "b", "event_time": 19801, "event_type": "fault_start"},
                           {"node_id": "c", "event_time": 0, "event_type": "fault_start"}])"),
                 "log.csv:3: this date is 19800 d before");
}

TEST_CASE("duplicate rows of a node count as one failure") {
  const logs::FailureLog doubled = read_log(outage_headings + make_march_rows() + make_march_rows());
  CHECK(doubled.failures.size() == 28);
  CHECK(doubled.period == 28 * 86400_s);
  CHECK_CONTAINS(doubled.warnings.at(0), "skipped: 28, the first on line 30");
  CHECK(read_log(outage_headings + make_march_rows() + make_march_rows("m")).failures.size() == 56);
  LogKeys options;
  options["repeats"] = "each";
  CHECK(read_log(outage_headings + make_march_rows() + make_march_rows(), options).failures.size() == 56);

  // Different ticket ids distinguish failures on the same date, but not at the same timestamp.
  CHECK(read_log("ticket,node,start\n1,a,2024-01-01 10:00\n2,a,2024-01-01 10:00\n3,a,2024-01-02 10:00\n")
            .failures.size() == 2);
  CHECK(read_log("ticket,node,start\n1,a,2024-01-01\n2,a,2024-01-01\n3,a,2024-01-02\n").failures.size() == 3);
  CHECK(
      read_log("node,time,state\na,2024-01-01,down\na,2024-01-02,up\na,2024-01-01,down\n").failures.size() ==
      1);
  const std::string event = R"({"node_id": "a", "event_time": 1, "event_type": "fault_start"},)";
  CHECK(read_log('[' + event + event + R"({"node_id": "a", "event_time": 2, "event_type": "fault_end"}])")
            .failures.size() == 1);
}

TEST_CASE("identical rows with no node count as a burst, or require the repeats option if ambiguous") {
  CHECK(read_log("start\n2024-01-01\n2024-01-01\n2024-01-02\n").failures.size() == 3);
  CHECK_CONTAINS(get_log_error("start\n2024-01-01\n2024-01-01\n2024-01-02\n2024-01-02\n"),
                 "could be a duplicate");
  constexpr std::string_view overlapping = "start\n2024-01-01\n2024-01-02\n2024-01-01\n2024-01-03\n";
  CHECK_CONTAINS(get_log_error(overlapping), "log.csv:4: repeats line 2");
  LogKeys options;
  options["repeats"] = "one";
  CHECK(read_log(overlapping, options).failures.size() == 3);
}

TEST_CASE("one duplicate in 500 rows is counted and produces a warning") {
  std::string table = outage_headings;
  for (int node = 0; node < 18; ++node) table += make_march_rows(std::to_string(node));
  const logs::FailureLog log = read_log(table + "0,2024-03-01 10:00,5\n");
  CHECK(log.failures.size() == 18 * 28 + 1);
  CHECK_CONTAINS(log.warnings.at(0), "are counted: 1");
}

TEST_CASE("a spot availability series converts to preemptions of the missing instances") {
  const TempFile file{"spot.json", R"({"metadata": {"gap_seconds": 10}, "data": [2, 3, 1, 1, 2, 3]})"};
  const auto trace = std::get<FaultTrace>(
      parse_small_scenario({{"faults.0.trace", file.get_path()}}).scenario.faults.front());
  CHECK(trace.fleet_size == 3);
  CHECK(trace.span == 60_s);
  CHECK(trace.effect.kind == FaultKind::preempt);
  CHECK(trace.effect.notice == 120_s);
  Seconds downtime;
  for (const FaultTrace::Outage& outage : trace.outages) downtime += outage.duration;
  CHECK(downtime == (1 + 2 + 2 + 1) * 10_s);
}

TEST_CASE("a log with no repair times requires a duration") {
  const TempFile file{"log.csv", "when\n2024-01-01\n2024-01-03\n"};
  CHECK_CONTAINS(get_override_error({{"faults.0.trace", file.get_path()}}), R"("duration" is required)");
  const auto trace = std::get<FaultTrace>(
      parse_small_scenario({{"faults.0.trace", file.get_path()}, {"faults.0.duration", "5min"}})
          .scenario.faults.front());
  CHECK(trace.span == 4 * 86400_s);  // two failures, two days apart
  CHECK(trace.outages[1].duration == 300_s);
  CHECK(trace.outages[0].server != trace.outages[1].server);
}

TEST_CASE("every preset expands to faults, and frequency scales their rate") {
  for (const Preset& preset : get_failure_presets()) {
    const Override name{"faults.0.preset", std::string{preset.name}};
    const std::vector<Fault> base_faults = parse_small_scenario({name}).scenario.faults;
    const std::vector<Fault> scaled_faults =
        parse_small_scenario({name, {"faults.0.frequency", "4"}}).scenario.faults;
    CHECK(std::get<HostFault>(base_faults.back()).timing.interval->mean ==
          4 * std::get<HostFault>(scaled_faults.back()).timing.interval->mean);
  }
  CHECK(parse_small_scenario({{"faults.0.preset", "google-storage"}}).scenario.faults.size() == 3);
  CHECK_CONTAINS(get_override_error({{"faults.0.preset", "lanl"}, {"faults.0.at", "1s"}}),
                 R"(conflicts with "preset")");
}

}  // namespace
}  // namespace faultline::test
