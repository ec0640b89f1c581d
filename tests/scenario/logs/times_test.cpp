#include <chrono>
#include <random>

#include "tests/scenario/logs/reading.hpp"

namespace faultline::test {
namespace {

TEST_CASE("spreadsheet day fractions are not parsed as hours") {
  constexpr std::string_view rows = "\n2024-02-01,0.018056\n2024-02-02,0.007639\n2024-02-03,1.0625\n";
  for (const char* format : {"h:mm", "hh:mm:ss", "[h]:mm", "mm:ss"})
    CHECK(format_outages(std::format("Date,Downtime ({}){}", format, rows)) == "0+26 1440+11 2880+1530");
  CHECK_CONTAINS(get_log_error(std::format("Date,Downtime (h){}", rows)), "fractions of a day");
  CHECK(format_outages(std::format("Date,Downtime (h){}", rows), {{"duration_unit", "d"}}) ==
        "0+26 1440+11 2880+1530");
  CHECK_CONTAINS(get_log_error("Date,Downtime (h:mm)\n2024-02-01,1.5\n2024-02-02,0.25\n"), "--duration-unit");
  CHECK(format_outages("Date,Downtime (h)\n2024-02-01,0.433333\n2024-02-02,1.5\n2024-02-03,0.1\n") ==
        "0+26 1440+90 2880+6");
  CHECK(format_outages("Date,Downtime (hh:mm)\n2024-02-01,1:30\n2024-02-02,0:05\n") == "0+90 1440+5");
  CHECK(format_outages("Date,Downtime (mm:ss)\n2024-02-01,12:00\n2024-02-02,5:00\n") == "0+12 1440+5");
}

TEST_CASE("a time of day may be a number") {
  for (const char* table :
       {"Date,Start time,End time\n2024-02-01,0.25,0.3125\n2024-02-02,0.5,0.503472\n",
        "Date,Start time,End time\n45323,0.25,0.3125\n45324,0.5,0.503472\n",
        "Date,Start time,End time\n20240201,600,730\n20240202,1200,1205\n",
        "Start (h:mm),End (h:mm)\n45323.25,45323.3125\n45324.5,45324.503472\n",
        "Start,End\n45323.25,2024-02-01 07:30\n45324.5,2024-02-02 12:05\n",
        "Start,End\n20240201T060000Z,20240201T073000Z\n20240202T120000Z,20240202T120500Z\n"}) {
    CAPTURE(std::string{table});
    CHECK(format_outages(table) == "0+90 1800+5");
  }
}

TEST_CASE("a duration may start with days") {
  CHECK(
      format_outages("start,duration\n2024-02-01,2-03:04:00\n2024-02-02,00:05:00\n2024-02-03,1.00:30:00\n") ==
      "0+3064 1440+5 2880+1470");
  CHECK_CONTAINS(get_log_error("start,duration\n2024-02-01,-1:00:00\n2024-02-02,00:05:00\n"), "log.csv:2");
}

TEST_CASE("each column is read in its own time zone") {
  // 10:00 at UTC-8 is 18:00 UTC.
  const std::string rows = "\n2024-02-01 10:00,2024-02-01 18:30\n2024-02-02 10:00,2024-02-02 18:05\n";
  for (const char* header :
       {"Start (PST),End (UTC)", "start_pst,end_utc", "Start UTC-8,End GMT", "Start (-08:00),End (Z)",
        "Start (America/Los_Angeles),End (UTC)", "Start (PT),End (UTC)", "Start,End\nPST,UTC",
        "Start (UTC),End (UTC+8)", "Start (EST),End (EEST)"}) {
    CAPTURE(std::string{header});
    CHECK(format_outages(header + rows) == "0+30 1440+5");
  }
  for (const char* header : {"Start (local),End (UTC)", "Start,End (UTC)", "Start (CST),End (UTC)"}) {
    CHECK_CONTAINS(get_log_error(header + rows), "may be in different time zones");
    CHECK(format_outages(header + rows, {{"time_zone", "-08:00"}}) == "0+30 1440+5");
  }
  for (const char* header : {"Start (PST),End", "Start (IST),End (IST)", "Start,End (est.)"})
    CHECK(format_outages(header + rows) == "0+510 1440+485");
  CHECK_CONTAINS(get_log_error("Start (Berlin),End (Tokyo)" + rows), "may be in different time zones");
  CHECK_CONTAINS(get_log_error("Start,End" + rows, {{"time_zone", "Mars/Gale"}}), "is not a time zone");
  CHECK_CONTAINS(
      get_log_error("start,end\n2024-02-01 10:00,2024-02-01T18:30Z\n2024-02-02 10:00,2024-02-02T18:05Z\n"),
      "--time-zone");
  CHECK(format_outages(
            "start,end\n2024-02-01 10:00 PST,2024-02-01T18:30Z\n2024-02-02 10:00 PST,2024-02-02T18:05Z\n") ==
        "0+30 1440+5");
  CHECK(format_outages("start,tz\n2024-02-01 10:00,PST\n2024-02-01 19:00,UTC\n") == "0 60");
}

TEST_CASE("a named time zone follows daylight saving time") {
  // Paris moved its clocks from 02:00 to 03:00 on 31 March 2024.
  CHECK(format_outages("start,end\n2024-03-31 01:30,2024-03-31 03:30\n2024-04-01 01:30,2024-04-01 03:30\n",
                       {{"time_zone", "Europe/Paris"}}) == "0+60 1380+120");
}

TEST_CASE("dates parse identically with and without separators") {
  using std::chrono::minutes, std::chrono::sys_days, std::chrono::sys_seconds, std::chrono::year;
  std::mt19937 random{5};
  for (const int first_year : {2005, 2015, 2024}) {
    std::vector<sys_seconds> starts{sys_days{year{first_year} / 12 / 13}};
    while (starts.size() < 30)
      starts.push_back(starts.back() + minutes{std::uniform_int_distribution{1, 6000}(random)});
    const auto read_as = [&](std::string_view format) {
      std::string table = "start,end\n";
      for (const sys_seconds start : starts) {
        const sys_seconds end = start + minutes{75};
        table += std::vformat(std::format("{{:{0}}},{{:{0}}}\n", format), std::make_format_args(start, end));
      }
      return format_outages(table);
    };
    const std::string expected = read_as("%F %R");
    CHECK(expected.starts_with("0+75 "));
    for (const char* format : {"%y%m%d%H%M", "%y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%d%m%y%H%M"}) {
      CAPTURE(std::format("{} {}", first_year, format));
      CHECK(read_as(format) == expected);
    }
  }
}

TEST_CASE("digits that could be either a Unix time or a date are rejected") {
  constexpr std::string_view table = "start\n1705140000\n1705250100\n";
  CHECK_CONTAINS(get_log_error(table), "could be Unix time or YYMMDDhhmm");
  CHECK(format_outages(table, {{"time_unit", "s"}}) == "0 1835");
  CHECK(format_outages(table, {{"date_order", "year-first"}}) == "0 15900");
  CHECK_CONTAINS(get_log_error("start\n2402010053\n2402200412\n2402210475\n"), "log.csv:4");
  CHECK_CONTAINS(get_log_error("start\n1.70514E+09\n1.70524E+09\n"), "rounded by a spreadsheet");
}

TEST_CASE("rounded durations in the heading's unit are not fractions of a day") {
  CHECK(format_outages("Date,Downtime (h)\n2024-02-01,0.0833\n2024-02-02,0.1667\n2024-02-03,1.5\n") ==
        "0+5 1440+10 2880+90");
  constexpr std::string_view rows = "\n2024-02-01,0.0181\n2024-02-02,0.0076\n2024-02-03,0.0153\n";
  CHECK(format_outages(std::format("Date,Downtime (days){}", rows)) == "0+26 1440+11 2880+22");
  CHECK_CONTAINS(get_log_error(std::format("Date,Downtime (s){}", rows)), "fractions of a day");
}

TEST_CASE("a heading may specify the duration format") {
  for (const char* heading : {"Duration h:mm", "downtime_hh_mm", "Downtime HMS"})
    CHECK(format_outages(std::format("Date,{}\n2024-02-01,0.018056\n2024-02-02,1:30\n", heading)) ==
          "0+26 1440+90");
  CHECK(format_outages("Date,Duration (d:hh:mm)\n2024-02-01,1:02:03\n2024-02-02,0:00:05\n") ==
        "0+1563 1440+5");
  CHECK(format_outages("Date,Duration (dd:hh:mm:ss)\n2024-02-01,01:02:03:00\n2024-02-02,00:05:00\n") ==
        "0+1563 1440+5");
}

TEST_CASE("the start and the end may each have a time zone column") {
  for (const std::string header :
       {"Start,Start TZ,End,End TZ", "Start,Time zone,End,Time zone", "start,start_zone,end,end_zone"}) {
    CAPTURE(header);
    CHECK(format_outages(
              header +
              "\n2024-02-01 10:00,UTC,2024-02-01 11:30,CET\n2024-02-02 11:00,CET,2024-02-02 10:05,UTC\n") ==
          "0+30 1440+5");
  }
  CHECK(format_outages("start,zone\n2024-02-01 10:00,us-east-1a\n2024-02-01 11:00,eu-west-1b\n") == "0 60");
}

TEST_CASE("a time zone is not inferred from a substring of its name") {
  const std::string rows = "\n2024-02-01 10:00,2024-02-01 12:30\n2024-02-02 10:00,2024-02-02 12:05\n";
  for (const char* header :
       {"Start (UTC),End (Etc/GMT-2)", "Start UTC,End Europe/Athens", "Start (UTC\u22122),End (UTC)"})
    CHECK(format_outages(header + rows) == "0+30 1440+5");
  for (const char* header :
       {"Start (UTC),End (Eastern European Time)", "Start (server time),End (local time)"})
    CHECK_CONTAINS(get_log_error(header + rows), "may be in different time zones");
  CHECK(format_outages("Start (Detected),End (Resolved)" + rows) == "0+150 1440+125");
  CHECK_CONTAINS(
      get_log_error("start,end\n2024-02-01T10:00Z,2024-02-01 12:30\n2024-02-02T10:00Z,2024-02-02 12:05\n"),
      "--time-zone");
}

}  // namespace
}  // namespace faultline::test
