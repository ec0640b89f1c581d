#include <random>
#include <set>

#include "tests/scenario/logs/reading.hpp"

namespace faultline::test {
namespace {

/// Two rows a day apart, each with times at 10:00, 10:20, 11:00 and 13:00.
constexpr const char* four_times =
    "\n2024-02-01 10:00,2024-02-01 10:20,2024-02-01 11:00,2024-02-01 13:00\n2024-02-02 10:00,2024-02-02 "
    "10:20,2024-02-02 11:00,2024-02-02 13:00\n";

TEST_CASE("an outage lasts from the failure to the return to service") {
  for (const std::string header :
       {"Failure time,Repair start,Repair end,Closed", "Went offline,Start of repair,Fixed,Closed",
        "Down since,Reported,Resolved,Closed", "Detected,Created,Repair completed,Closed",
        "Crash time,Reboot start,Reboot end,Closed"}) {
    CAPTURE(header);
    CHECK(format_outages(header + four_times) == "0+60 1440+60");
  }
  CHECK(format_outages(std::string{"Failed,Repair began,Repair end,Back online"} + four_times) ==
        "0+180 1440+180");
}

TEST_CASE("conflicting columns of equal precedence are rejected") {
  const std::string two_starts = std::string{"Start time,Failure time,End,x"} + four_times;
  CHECK_CONTAINS(get_log_error(two_starts), R"(log.csv:1: columns "Start time" and "Failure time" differ)");
  CHECK(format_outages(two_starts, {{"start_column", "Failure time"}}) == "0+40 1440+40");
  CHECK_CONTAINS(get_log_error(std::string{"Failed,x,Fixed,Resolved"} + four_times), "--end-column");
  CHECK_CONTAINS(get_log_error(std::string{"x,Repair start,Repair end,y"} + four_times),
                 R"("Repair start" refers to the repair)");
  CHECK_CONTAINS(get_log_error("start,downtime_h,downtime_min\n2024-02-01,2,15\n2024-02-02,0,5\n"),
                 "--duration-column");
  CHECK(format_outages("start,downtime_h,downtime_min\n2024-02-01,2,135\n2024-02-02,0,5\n") ==
        "0+135 1440+5");
  CHECK_CONTAINS(get_log_error(std::string{"Power cut at,Start,End,x"} + four_times), "is shortly before");
  CHECK_CONTAINS(get_log_error("Year,Month,Day\n2024,1,30\n2024,2,3\n"), "separate columns");
}

TEST_CASE("a repair duration is not used as the outage duration") {
  constexpr std::string_view rows =
      "\n2024-02-01 10:00,2024-02-01 10:50,2024-02-01 11:00,10\n2024-02-02 10:00,2024-02-02 10:25,2024-02-02 "
      "10:30,5\n";
  const auto make_table = [&](std::string_view header) { return std::format("{}{}", header, rows); };
  CHECK(format_outages(make_table("Failed,Repair start,Repair end,Repair time (min)")) == "0+60 1440+30");
  CHECK_CONTAINS(get_log_error(make_table("Failed,Repair start,x,Repair time (min)")), "may omit the time");
  CHECK_CONTAINS(get_log_error(make_table("Failed,x,End,Duration (min)")), "in 2 of 2 rows");
  CHECK(format_outages(make_table("Failed,x,End,Duration (min)"), {{"duration_column", "4"}}) ==
        "0+10 1440+5");
}

TEST_CASE("a row expands to one failure per counted or listed node") {
  for (const std::string heading : {"Nodes affected", "node_count", "Number of failed servers", "Count",
                                    "Hosts", "Impact (nodes)", "Nodes lost in the incident"}) {
    CAPTURE(heading);
    const std::string table =
        "start,ttr_min," + heading + "\n2024-02-01,5,3\n2024-02-02,9,0\n2024-02-03,7,1\n";
    CHECK(format_outages(table) == "0+5 0+5 0+5 2880+7");
    CHECK(read_log(table).period == 4 * 86400_s);
    CHECK(read_log(table, {{"count_column", "none"}}).failures.size() == 3);
  }
  const logs::FailureLog node_list_log = read_log(
      "start;nodes\n2024-02-01;n[08-10,15],m1\n2024-02-02;n09 n10\n2024-02-03;r[1-2]n[1-2]\n2024-02-04;db "
      "server\n");
  CHECK(node_list_log.failures.size() == 5 + 2 + 4 + 1);
  CHECK(node_list_log.server_count == 5 + 4 + 1);
  CHECK_CONTAINS(get_log_error("start,nodes\n2024-02-01,400\n2024-02-02,420\n"), "--count-column none");
  CHECK_CONTAINS(get_log_error("start,nodes down\n2024-02-01,2\n2024-02-02,2.5\n"),
                 R"(log.csv:3: column "nodes down")");
  CHECK_CONTAINS(get_log_error("start,node\n2024-02-01,n1\n2024-02-02,all\n"),
                 "does not give the failed node count");
  CHECK_CONTAINS(get_log_error("start,node\n2024-02-01,n[9-1]\n2024-02-02,n1\n"), "is not a list");
  CHECK(read_log("start,node,nodes\n2024-02-01,n1,49\n2024-02-02,n2,49\n").failures.size() == 2);
}

TEST_CASE("a log with no failure is rejected with the column that excluded its rows") {
  for (const char* table : {"start,nodes down\n2024-02-01,0\n2024-02-02,0\n",
                            "start,nodes down,state\n2024-02-01,0,crash\n2024-02-02,3,maintenance\n"}) {
    CHECK_CONTAINS(get_log_error(table), R"(column "nodes down" is 0 for every failure)");
    CHECK(!get_log_error(table).contains("down_state"));
  }
  CHECK_CONTAINS(get_log_error("start,nodes down,state\n2024-02-01,2,planned\n2024-02-02,3,planned\n"),
                 R"(by column "state"; list the failure states with --down-state)");
}

TEST_CASE("simultaneous failures are replayed on different servers") {
  std::mt19937 random{3};
  for (int iteration = 0; iteration < 20; ++iteration) {
    const int fleet = std::uniform_int_distribution{2, 40}(random);
    const int count = std::uniform_int_distribution{1, fleet}(random);
    const logs::FailureLog log =
        read_log(std::format("start,nodes down\n2024-02-01,{}\n2024-02-02,1\n", count));
    CHECK(log.estimate_fleet_size(1) == count);
    std::set<int> servers;
    for (const FaultTrace::Outage& outage : logs::make_trace(log, fleet, 60_s).outages) {
      if (outage.start == 0_s) servers.insert(outage.server);
    }
    CHECK(std::ssize(servers) == count);
  }
}

TEST_CASE("rows for different devices of a host are separate failures") {
  for (const std::string heading : {"GPU", "disk_serial", "Slot", "Device"}) {
    CAPTURE(heading);
    CHECK(format_outages("host,start," + heading +
                         "\na,2024-02-01 10:00,x1\na,2024-02-01 10:00,x2\na,2024-02-01 "
                         "10:00,x2\na,2024-02-02 10:00,x1\n") == "0 0 1440");
  }
  CHECK(format_outages("host,gpu,time,event\na,g0,2024-02-01 10:00,down\na,g1,2024-02-01 "
                       "10:10,down\na,g1,2024-02-01 10:15,up\na,g0,2024-02-01 11:00,up\n") == "0+60 10+5");
  CHECK(read_log("rack,node,start\n1,7,2024-02-01 10:00\n2,7,2024-02-01 10:00\n2,7,2024-02-02 10:00\n")
            .server_count == 2);
}

TEST_CASE("a table with no header is read by column index") {
  const LogKeys keys{{"node_column", "1"}, {"start_column", "2"}, {"end_column", "3"}};
  for (const char* table :
       {"a,2024-02-01 10:00,2024-02-01 11:30\nb,2024-02-02 10:00,2024-02-02 10:05\n",
        "Ausfälle\nwer;wann;bis\na;2024-02-01 10:00;2024-02-01 11:30\nb;2024-02-02 10:00;2024-02-02 10:05\n",
        "# comment\na   2024-02-01 10:00  2024-02-01 11:30\nb   2024-02-02 10:00  2024-02-02 10:05\n",
        "3\t1706781600\t1706787000\n2\t1706868000\t1706868300\n"}) {
    CAPTURE(std::string{table});
    CHECK(format_outages(table, keys) == "0+90 1440+5");
  }
  CHECK_CONTAINS(get_log_error("a,down,2024-02-01\nb,down,2024-02-02\n"),
                 "log.csv:1: the header row is missing");
  CHECK_CONTAINS(get_log_error("a,2024-02-01\nb,2024-02-02\n", keys), "indices run from 1 to 2");

  LogKeys minute_keys = keys;
  minute_keys["time_unit"] = "min";
  constexpr std::string_view numeric = "1,2,3\n1,12,15\n2,22,29\n";
  CHECK_CONTAINS(get_log_error(numeric, minute_keys), "could be a header or data");
  minute_keys["header"] = "false";
  CHECK(format_outages(numeric, minute_keys) == "0+1 10+3 20+7");
  minute_keys["header"] = "true";
  CHECK(format_outages(numeric, minute_keys) == "0+3 10+7");
}

TEST_CASE("only the down periods of availability intervals are failures") {
  constexpr std::string_view rows =
      "a,{1},0,100\na,{0},100,110\na,{1},110,300\nb,{1},0,200\nb,{0},200,230\nb,{1},230,300\n";
  const auto make_table = [&](std::string_view heading, std::string_view down, std::string_view up) {
    return std::format("host,{},start_min,end_min\n", heading) +
           std::vformat(rows, std::make_format_args(down, up));
  };
  for (const std::string& table : {make_table("state", "0", "1"), make_table("status", "DOWN", "UP"),
                                   make_table("x", "unavailable", "available"), make_table("down", "1", "0"),
                                   make_table("available", "false", "true")}) {
    CAPTURE(table);
    CHECK(format_outages(table) == "0+10 100+30");
    CHECK(read_log(table).period == 300 * 60_s);
  }
  CHECK_CONTAINS(get_log_error(make_table("state", "1", "0")), "either value could mean down");
  CHECK(format_outages(make_table("state", "1", "0"), {{"down_state", "1"}}) == "0+10 100+30");
  CHECK_CONTAINS(get_log_error(make_table("state", "0", "1") + "b,#REF!,300,301\n"),
                 R"(log.csv:8: column "state")");
  CHECK(read_log(make_table("state", "0", "1"), {{"state_column", "none"}}).failures.size() == 6);
}

TEST_CASE("a status column removes only the rows that are not failures") {
  CHECK(format_outages("start_min,end_min,Planned\n0,5,no\n10,12,yes\n30,31,no\n") == "0+5 30+1");
  CHECK(format_outages("node,start_min,end_min,status\na,0,5,up\nb,10,12,resolved\nc,30,,down\n") ==
        "0+5 10+2 30");
  CHECK(format_outages("node,start_min,end_min,type\na,0,5,crash\nb,10,12,Maintenance\nc,30,31,hang\n") ==
        "0+5 30+1");
  CHECK(format_outages("node,time_min,state\na,0,Node down\na,5,Node down\na,10,Node up\na,15,Node "
                       "up\na,20,Node down\na,21,Node up\n") == "0+10 20+1");
  CHECK_CONTAINS(
      get_log_error("node,time_min,status\na,0,resolved\nb,5,resolved\nc,7,resolved\nd,9,failed\n"),
      "may be a ticket status");
  CHECK(format_outages(
            "date,serial,failure\n2024-02-01,x,0\n2024-02-02,x,1\n2024-02-02,y,0\n2024-02-04,y,1\n") ==
        "0 2880");
}

TEST_CASE("node counts and node lists are parsed in common notations") {
  for (const std::string heading :
       {"Node(s) affected", "nodecount", "numnodes", "Computers down", "Instances preempted"}) {
    CAPTURE(heading);
    CHECK(format_outages("start," + heading + "\n2024-02-01,3\n2024-02-02,1\n") == "0 0 0 1440");
  }
  for (const char* rows :
       {"2024-02-01;3 nodes\n2024-02-02;1 node\n", "2024-02-01;3 of 20\n2024-02-02;1/20\n",
        "2024-02-01;n1|n2|n3\n2024-02-02;n1\n", "2024-02-01;['n1', 'n2', 'n3']\n2024-02-02;['n1']\n"}) {
    CAPTURE(std::string{rows});
    for (const char* heading : {"Nodes affected", "Hosts down"})
      CHECK(format_outages(std::format("start;{}\n{}", heading, rows)) == "0 0 0 1440");
  }
  CHECK(format_outages("start,node,Affected\n2024-02-01,n1,30\n2024-02-02,n2,4\n") == "0 1440");
  CHECK_CONTAINS(join_strings(read_log("start,Outage size\n2024-02-01,3\n2024-02-02,1\n").warnings, "\n"),
                 "--count-column");
}

TEST_CASE("a repair start column is never used as the outage start") {
  for (const std::string header :
       {"Timestamp,Service start,Service end,x", "Alarm time,Rebuild start,Rebuild end,x",
        "Breakdown,RMA start,RMA end,x"}) {
    CAPTURE(header);
    CHECK(format_outages(header + four_times) == "0+60 1440+60");
  }
}

TEST_CASE("a device is recognized by its heading, by its name, or in a table with no header") {
  constexpr std::string_view rows = "a,2024-02-01 10:00,p1\na,2024-02-01 10:00,p2\na,2024-02-02 10:00,p1\n";
  CHECK(format_outages(std::format("host,start,Interface\n{}", rows)) == "0 0 1440");
  CHECK(format_outages(std::format("host,start,Ticket\n{}", rows)) == "0 1440");
  CHECK(format_outages(rows, {{"node_column", "1"}, {"start_column", "2"}}) == "0 0 1440");
  CHECK(format_outages(
            "host,start,x\na,2024-02-01 10:00,sda\na,2024-02-01 10:00,nvme0n1\na,2024-02-02 10:00,sda\n") ==
        "0 0 1440");
}

}  // namespace
}  // namespace faultline::test
