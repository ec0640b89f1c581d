#include <doctest/doctest.h>

#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

constexpr std::string_view clicks_scenario = R"({
  "cluster": {"nodes_per_rack": 4},
  "workload": {"duration": "1000s", "slo": {"lag": "1min"}, "stages": [
    {"name": "count", "from": ["clicks"], "tasks": 2, "record_time": "1ms", "selectivity": 0.1, "record_size": "10B",
     "state": "1GB", "state_change": "2MB/s"},
    {"name": "clicks", "tasks": 4, "rate": "2k/s", "record_size": "100B", "selectivity": 0.5, "retention": "7d"}]}})";

double count_source_records(const std::string& rate, const std::string& duration = "1000s") {
  const Workload workload = parse_test_scenario(clicks_scenario, {{"workload.stages.1.rate", rate},
                                                                  {"workload.duration", duration}})
                                .scenario.workload;
  return workload.jobs.front().stages.front().stream.value().read.value();
}

std::string get_stream_error(const std::vector<Override>& overrides) {
  return capture_error([&] { parse_test_scenario(clicks_scenario, overrides); });
}

TEST_CASE("the work and bytes of a stream stage derive from its input records") {
  const Scenario scenario = parse_test_scenario(clicks_scenario, {}).scenario;
  CHECK(scenario.workload.stream.value().lag_objective == 60_s);
  const Stage& source = scenario.workload.jobs.front().stages.front();
  const Stage& count = scenario.workload.jobs.front().stages.back();
  CHECK(source.stream.value().read_bytes == Bytes{2e8});
  CHECK(source.output == Bytes{1e8});
  CHECK(std::get<Distribution>(count.task_time).mean.value() == doctest::Approx(500));
  CHECK(count.output.value() == doctest::Approx(1e6));
  CHECK(count.stream.value().state_change == Bytes{2e9});
  CHECK(count.sink == Sink::transactional);
}

TEST_CASE("record rates are parsed in common notations") {
  CHECK(count_source_records("80000/s") == 8e7);
  CHECK(count_source_records("1.2M / min") == doctest::Approx(2e7));
  CHECK(count_source_records("3600 records/hour") == doctest::Approx(1000));
  CHECK(count_source_records(R"(["1/s", "3/s"])", "42h") == doctest::Approx(3600 * (12 + 36 + 12 + 18)));
  for (const char* rate : {"80000", "5MB/s", "-1/s", "fast/s", "5/parsec", "5/2s"}) {
    CHECK_CONTAINS(get_stream_error({{"workload.stages.1.rate", rate}}), "not a record rate");
  }
  CHECK_CONTAINS(get_stream_error({{"workload.stages.1.rate", R"(["0/s", "3/s"])"}}), "produces no records");
}

TEST_CASE("invalid stream settings are rejected") {
  CHECK_CONTAINS(get_stream_error({{"workload.stages.1.rate", "null"}}), "rate");
  CHECK_CONTAINS(get_stream_error({{"workload.stages.0.rate", "1/s"}}), "only to a source");
  CHECK_CONTAINS(get_stream_error({{"workload.stages.0.blocking", "true"}}), "must be false in a stream");
  CHECK_CONTAINS(get_stream_error({{"workload.stages.0.from", R"([{"stage": "clicks", "build": true}])"}}),
                 "cannot be a build input");
  CHECK_CONTAINS(get_stream_error({{"workload.stages.0.sink", "storage"}}),
                 "transactional, flushing or buffered");
  CHECK_CONTAINS(get_stream_error({{"workload.stages.0.state", "null"}}), R"(only with "state")");
  CHECK_CONTAINS(get_stream_error({{"workload.warmup", "1y"}}), "must be less than the duration");
  CHECK_CONTAINS(get_stream_error({{"horizon", "10min"}}), "at least the stream's duration");
  CHECK_CONTAINS(get_stream_error({{"workload.stages.2", R"({"tasks": 1, "rate": ["1/s", "2/s"]})"}}),
                 "must be proportional");
  CHECK_CONTAINS(get_stream_error({{"faults", R"([{"kind": "disk", "target": "sink"}])"}}), "only to nodes");
}

TEST_CASE("a stream workload accepts only engines that support streams") {
  const Scenario scenario = parse_test_scenario(clicks_scenario, {}).scenario;
  REQUIRE(scenario.strategies.size() == 1);
  CHECK(scenario.strategies.front().engine == "stream");
  CHECK_CONTAINS(get_stream_error({{"strategies.old.engine", "batch"}}),
                 "batch runs bounded jobs only, and this workload is a stream; use stream");
}

}  // namespace
}  // namespace faultline::test
