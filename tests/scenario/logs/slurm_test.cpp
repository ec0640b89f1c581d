#include "tests/scenario/logs/reading.hpp"

namespace faultline::test {
namespace {

constexpr std::string_view node_events = R"(Cluster|NodeName|TimeStart|TimeEnd|State|Reason|User
c||2020-01-01T00:00:00|Unknown||Cluster Registered TRES|
c||2024-03-01T00:00:00|2024-03-01T00:10:00|DOWN|slurmctld disconnect|
c|n1|2024-03-01T10:00:00|2024-03-01T10:30:00|DOWN*|Not responding|slurm(100)
c|n1|2024-03-01T10:30:00|2024-03-01T12:00:00|DRAIN|replacing a DIMM|root(0)
c|n1|2024-03-01T12:00:00|2024-03-01T20:00:00|IDLE~|Powered down|slurm(100)
c|n2|2024-03-01T11:00:00|2024-03-01T12:00:00|DRAIN|new kernel|root(0)
c|n2|2024-03-01T12:00:00|2024-03-01T13:00:00|DRAIN*|new kernel|root(0)
c|n3|2024-03-01T13:00:00|2024-03-01T14:00:00|DOWN|Scheduled maintenance|root(0)
c|n4|2024-03-01T14:00:00|2024-03-01T15:00:00|DOWN~|ResumeTimeout reached|slurm(100)
c|n5|2024-03-01T15:00:00|2024-03-01T15:05:00|BOOT^|reboot issued|slurm(100)
c|n5|2024-03-01T15:10:00|2024-03-01T15:15:00|DOWN$|firmware|root(0)
c|n6|2024-03-01T16:00:00|2024-03-01T16:20:00|DOWN|Node unexpectedly rebooted|slurm(100)
c|n7|2024-03-01T17:00:00|2024-03-01T17:05:00|DRAIN*|Not responding|slurm(100)
c|n8|2024-03-01T18:00:00|Unknown|DOWN*|Not responding|slurm(100)
)";

TEST_CASE("only unplanned Slurm node events are failures") {
  CHECK(format_outages(node_events) == "0+120 360+20 420+5 480+inf");
  CHECK(read_log(node_events).server_count == 8);
  CHECK(format_outages(node_events, {{"down_state", "DOWN,DRAIN"}}) ==
        "0+120 60+120 180+60 360+20 420+5 480+inf");
  CHECK(format_outages(node_events.substr(node_events.find('\n') + 1),
                       {{"node_column", "2"}, {"start_column", "3"}, {"end_column", "4"}}) ==
        "0+120 180+60 360+20 420+5 480+inf");  // with no Reason, a plain DOWN is a failure
}

TEST_CASE("Slurm events that cannot be classified are rejected") {
  CHECK_CONTAINS(get_log_error(std::format("{}c|n9|2024-03-02T00:00:00|Unknown|ODD||\n", node_events)),
                 R"(log.csv:16: column "State": "ODD" is not a known Slurm node state)");
  CHECK_CONTAINS(get_log_error("NodeName|TimeStart\nn1|2024-03-01T10:00:00\nn2|2024-03-02T10:00:00\n"),
                 "add State");
}

TEST_CASE("a fixed-width table is split at the column ends of its ruler") {
  constexpr std::string_view header =
      "NodeName           TimeStart      Duration  State         Reason \r\n"
      "-------- ------------------- ------------- ------ -------------- \r\n";
  constexpr std::string_view rows =
      "         2024-01-01T00:00:00   90-00:00:00        Cluster Regis+ \r\n"
      "n1       2024-03-01T10:00:00    1-02:00:00  DOWN* Not responding \r\n"
      "n2       2024-03-02T10:00:00      00:05:00   DOWN a, b; c|d      \r\n";
  CHECK(format_outages(std::format("$ sacctmgr show event\r\n{0}{1}{0}{1}", header, rows)) ==
        "0+1560 1440+5");
  CHECK_CONTAINS(
      get_log_error(std::format("{}{}gpunode+ 2024-03-03T10:00:00      00:05:00   DOWN\r\n", header, rows)),
      "is truncated");
  CHECK_CONTAINS(get_log_error(std::format("{}{}n3 2024-03-03T10:00:00 00:05:00 DOWN\r\n", header, rows)),
                 "log.csv:6:9: the row is not aligned");
  CHECK(format_outages("Host Failed at          Downtime\n---- ---------          --------\n"
                       "a    2024-03-01 10:00   5 min\nb    2024-03-01 11:00   1 h\n") == "0+5 60+60");
}

constexpr std::string_view jobs = R"(JobID|Start|End|Elapsed|State|NodeList|NNodes
1|2024-03-01T00:00:00|2024-03-01T01:00:00|01:00:00|COMPLETED|n1|1
2|2024-03-01T00:00:00|2024-03-02T10:00:00|1-10:00:00|NODE_FAIL|n[1-4]|4
2.batch|2024-03-01T00:00:00|2024-03-02T10:00:30|1-10:00:30|NODE_FAIL|n1|1
3|2024-03-02T09:00:00|2024-03-02T10:00:01|01:00:01|NODE_FAIL|n[4-5]|2
4|2024-03-02T09:00:00|2024-03-02T10:00:01|01:00:01|NODE_FAIL|n9|1
5|2024-03-02T09:00:00|2024-03-02T11:00:00|02:00:00|FAILED|n6|1
6|None|2024-03-02T12:00:00|00:00:00|CANCELLED by 1000|None assigned|1
7|2024-03-03T09:00:00|2024-03-03T10:00:00|01:00:00|NODE_FAIL|n[1-2]|2
8|2024-03-03T09:00:00|2024-03-11T01:00:00|7-16:00:00|OUT_OF_ME+|n7|1
9|Unknown|Unknown|00:00:00|PENDING|None assigned|1
)";

TEST_CASE("Slurm jobs ended by the same node failure count as one failure") {
  CHECK(format_outages(jobs) == "0 0 1440");
  const logs::FailureLog log = read_log(jobs);
  CHECK(log.period == 10 * 86400_s);
  CHECK(log.server_count == 8);
  CHECK(log.failures[0].server.has_value());
  CHECK(!log.failures[2].server.has_value());
  CHECK(format_outages(jobs, {{"down_state", "NODE_FAIL,FAILED"}}) == "0 0 60 1440");
  CHECK_CONTAINS(get_log_error(jobs, {{"where", "State=COMPLETED"}}),
                 R"(no row is a failure by column "State")");
  CHECK_CONTAINS(get_log_error("JobID|Start|State\n1|2024-03-01T00:00:00|NODE_FAIL\n"), "add End");
  CHECK_CONTAINS(get_log_error("JobID|Start|Elapsed\n1|2024-03-01T00:00:00|01:00:00\n"), "add State");
}

TEST_CASE("completed tickets are not classified as Slurm jobs") {
  CHECK(format_outages("Host,Start,Status\na,2024-03-01,Completed\nb,2024-03-02,Pending\n") == "0 1440");
}

TEST_CASE("jobs are recognized in other sacct formats") {
  CHECK(
      format_outages("JobID|Start|Elapsed|State|NNodes\n1|2024-03-01T00:00:00|01:00:00|NF|4\n"
                     "2|2024-03-01T00:00:00|1-02:00:00|NODE_FAIL|1\n3|2024-03-01T05:00:00|00:10:00|CD|2\n") ==
      "0 1500");
  CHECK_CONTAINS(get_log_error("JobID|Start|State|End\n1|2024-03-01T00:00:00|FAILED|2024-03-01T01:00:00\n"
                               "2|2024-03-02T00:00:00|TIMEOUT|2024-03-02T01:00:00\n"),
                 "no row is a failure");
  CHECK_CONTAINS(get_log_error("JobID|JobName|State|ExitCode\n1|a|COMPLETED|0:0\n2|b|NODE_FAIL|1:0\n"),
                 "add End");
}

TEST_CASE("a failure reason takes precedence over an upgrade reason") {
  CHECK(format_outages(
            "NodeName|TimeStart|State|Reason\nn1|2024-03-01T00:00:00|DOWN|disk failed after upgrade\n"
            "n2|2024-03-01T01:00:00|DOWN|BIOS upgrade\nn3|2024-03-01T02:00:00|DOWN|ECC\n") == "0 120");
}

}  // namespace
}  // namespace faultline::test
