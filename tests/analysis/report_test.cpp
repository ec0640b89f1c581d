#include <doctest/doctest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "analysis/export/parameter_reference.hpp"
#include "analysis/export/writers.hpp"
#include "analysis/metrics/expectations.hpp"
#include "analysis/metrics/metric.hpp"
#include "analysis/report/builders.hpp"
#include "analysis/report/table.hpp"
#include "analysis/report/text.hpp"
#include "sim/core/number_format.hpp"
#include "tests/analysis/synthetic_results.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/engines.hpp"

namespace faultline {
namespace {

std::size_t get_max_line_length(const std::string& text) {
  std::istringstream lines{text};
  std::size_t max_length = 0;
  for (std::string line; std::getline(lines, line);) max_length = std::max(max_length, line.size());
  return max_length;
}

std::string format_run_summary(const Scenario& scenario, const std::vector<StrategyResult>& results) {
  Study study{};
  study.points.push_back({{}, scenario, {}});
  return to_text(build_summary(study, {.points = {{0, results}}}));
}

std::string read_manual_page(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream{FAULTLINE_SOURCE_DIR "/docs/" + name}.rdbuf();
  return text.str();
}

TEST_CASE("JSON has the counts, and null for missing or infinite values") {
  const std::vector results{make_timed_result("some", {10, 10, infinite_time, 10}),
                            make_timed_result("none", {infinite_time})};
  const auto json = nlohmann::json::parse(format_results_json(results));
  CHECK(json.at("format") == 1);
  const auto& some = json.at("strategies").at("some");
  for (const char* count : {"runs", "succeeded", "failed", "stuck"})
    CHECK(some.at(count).is_number_integer());
  CHECK(some.at("runs") == 4);
  CHECK(some.at("failed") == 1);
  CHECK(some.at("success_share") == 0.75);
  CHECK(some.at("completion_s") == R"({"mean": 10, "ci95": [10, 10], "min": 10, "p50": 10,
                                       "p95": null, "p99": null, "max": null, "withheld": ["p95", "p99"]})"_json);
  CHECK(some.at("causes") ==
        R"([{"outcome": "failed", "cause": "out of attempts", "runs": 1, "jobs": 1, "chance": 0.25}])"_json);
  CHECK(some.at("detection_s").is_null());
  CHECK(some.at("availability").is_null());
  CHECK(json.at("strategies").at("none").at("completion_s").is_null());
}

TEST_CASE("the table marks a mean that excludes failed runs, and lists the causes") {
  const std::string page = format_run_summary(make_jobs_scenario({0}),
                                              std::vector{make_timed_result("a", {10, 20, infinite_time})});
  CHECK(page == match_substring("2/3"));
  CHECK(page == match_substring("*15 s"));
  CHECK(page == match_substring("never"));
  CHECK(page == match_substring("a: 1 run failed: out of attempts"));
  CHECK(page != match_substring("Job latency"));
}

TEST_CASE("the report warns if most runs have no fault") {
  Scenario scenario = make_jobs_scenario({0});
  scenario.faults.emplace_back();
  std::vector results{make_timed_result("a", {1, 2, 3})};
  CHECK(format_run_summary(scenario, results) == match_substring("No fault occurred in any run"));
  results[0].runs[0].actual.faults = 1;
  CHECK(format_run_summary(scenario, results) == match_substring("No fault occurred in most runs (2 of 3)"));
  results[0].runs[1].actual.faults = 1;
  CHECK(format_run_summary(scenario, results) != match_substring("No fault occurred"));
}

TEST_CASE("long names and values fit the page width") {
  Scenario scenario = make_jobs_scenario({0, 0});
  for (int word = 0; word < 60; ++word) scenario.description += "and so on ";
  const std::vector results{
      make_multi_job_result(std::string(70, 'x'), {{3599, infinite_time}, {86'399, 5e8}}),
      make_multi_job_result("short", {{1, 2}, {3, 4}})};
  const std::string page = format_run_summary(scenario, results);
  CHECK(page == match_substring("Job latency"));
  CHECK(get_max_line_length(page) <= 100);
}

TEST_CASE("control characters in user text are sanitized") {
  const std::string control_text = "a\x1b[2J\r\xc2\x9b\x9b\xe2\x80\xaez";
  CHECK(sanitize_text(control_text) == "a?[2J????z");
  CHECK(sanitize_text("naïve 計算") == "naïve 計算");
  Scenario scenario = make_jobs_scenario({0});
  scenario.name = scenario.description = control_text;
  const std::vector results{make_timed_result(control_text, {1, infinite_time})};
  for (const std::string& output : {format_run_summary(scenario, results), format_results_json(results)}) {
    CHECK(output.find_first_of("\x1b\r\x9b\xe2") == std::string::npos);
  }
}

TEST_CASE("columns are aligned by display width") {
  CHECK(to_text({{}, {ReportTable{{{"name", "n"}, {"é", "10"}, {"計算", "5"}}}}}) ==
        "name   n\né     10\n計算   5\n");
}

TEST_CASE("the footnote follows a cell's flag, not its text, in every format") {
  ReportTable table{{{"name", "time"}, {"*a", "*1 s"}}};
  CHECK(table.format_legend().empty());
  table.rows[1][1] = {"1 s", CellFlag::partial};
  const Report report{"title", {table}};
  CHECK(to_text(report) == match_substring("*a    *1 s\n  *: excludes failed"));
  CHECK(to_markdown(report) == match_substring("| \\*a | \\*1 s |\n\n\\*: excludes failed"));
  CHECK(to_html(report).contains("<td>*1 s</td></tr>\n</tbody></table></div><figcaption>*: excludes failed"));
}

TEST_CASE("a table is split, with its legend, only if it is wider than the page") {
  const auto format_with_label = [](const std::string& label) {
    return to_text({{},
                    {ReportTable{.rows = {{"", "a", "b"}, {label, "1", "2"}},
                                 .descriptions = {"", "first", "second"},
                                 .split_column = 2}}});
  };
  // Each value column takes 3 of the 100 characters.
  const std::string label(94, 'x');
  CHECK(format_with_label(label).ends_with(label + "  1  2\n  a: first. b: second.\n"));
  CHECK(format_with_label(label + 'x') == match_substring("x  1\n  a: first.\n\n"));
  CHECK(format_with_label(label + 'x').ends_with("x  2\n  b: second.\n"));
}

TEST_CASE("every field has a distinct label that is not an internal name") {
  CHECK(get_field_label(get_field("completion_s.p95")) == "p95 completion time");
  CHECK(get_field_label(get_field("lost_records.mean")) == "mean lost records");
  CHECK(get_field_label(get_field("job_success_share")) == "job success rate");
  std::set<std::string> labels;
  for (const Field& field : get_all_fields()) {
    CHECK_FALSE(get_field_label(field).contains('_'));
    CHECK(labels.insert(get_field_label(field)).second);
  }
}

TEST_CASE("numbers have three significant digits and no exponent") {
  CHECK(format_number(0) == "0");
  CHECK(format_number(0.000123456) == "0.000123");
  CHECK(format_number(9.996) == "10");
  CHECK(format_number(1234500.4) == "1234500");
}

TEST_CASE("an unmet expectation reports the actual value") {
  const std::vector results{make_timed_result("a", {10, 20, infinite_time})};
  const auto get_failure_message = [&](const std::string& field, double low, double high) {
    const auto messages = find_unmet_expectations(
        std::vector<Expectation>{{"a", field, SourceLocation::make_in_file("s.json", 1, 2), low, high}},
        results);
    return messages.empty() ? "" : messages.front();
  };
  CHECK(get_failure_message("succeeded", 2, 2).empty());
  CHECK(get_failure_message("success_share", 0.66, 0.67).empty());
  CHECK(get_failure_message("completion_s.p50", 20, 20).empty());
  CHECK(get_failure_message("completion_s.mean", 0, 14.99) ==
        "s.json:1:2: a.completion_s.mean is 15, but was expected in [0, 14.99]");
  CHECK(get_failure_message("completion_s.max", 0, 1e300) == match_substring("infinite"));
  CHECK(get_failure_message("detection_s.mean", 0, 1e300) == match_substring("has no value"));
}

TEST_CASE("an unknown field suggests the closest name") {
  const auto check_field = [](const std::string& field) {
    check_fields(std::vector<Expectation>{{"a", field, SourceLocation::make_in_file("s.json", 1, 2), 0, 1}});
  };
  CHECK_THROWS_WITH_AS(check_field("completion.p95"), match_substring("\"completion_s.p95\"?"), InputError);
  CHECK_THROWS_WITH_AS(check_field("faults"), match_substring("\"faults.mean\"?"), InputError);
}

TEST_CASE("keys are found by engine, by section and by keyword") {
  const auto engine = find_keys(get_engine_catalog(), "mapreduce");
  REQUIRE(engine.size() == 1);
  CHECK(format_keys_text(engine) == match_substring("mapred.tasktracker.expiry.interval"));
  CHECK(format_keys_text(find_keys(get_engine_catalog(), "cluster")) == match_substring("[cluster.node]"));
  const std::string search = format_keys_text(find_keys(get_engine_catalog(), "EXPIRY"));
  CHECK(search == match_substring("mapred.tasktracker.expiry.interval"));
  CHECK(search != match_substring("nodes_per_rack"));
  CHECK_THROWS_WITH_AS(find_keys(get_engine_catalog(), "mapreduse"), match_substring("\"mapreduce\"?"),
                       InputError);
  CHECK(get_max_line_length(format_keys_text(find_keys(get_engine_catalog(), ""))) <= 100);
}

TEST_CASE("the manual lists the current parameters and metrics") {
  const bool is_up_to_date =
      read_manual_page("parameters.md") == format_keys_markdown(find_keys(get_engine_catalog(), ""));
  CHECK_MESSAGE(is_up_to_date, "run: cmake --build build --target parameters-page");
  const std::string results = read_manual_page("results.md");
  for (const Metric& metric : get_all_metrics()) {
    const std::string name = '`' + std::string{metric.name} + '`';
    CHECK_MESSAGE(results.contains(name), name);
  }
}

TEST_CASE("a time without observations is a dash, and an infinite time is 'never'") {
  const CellFormatter detection = make_field_formatter(get_field("detection_s.mean"));
  CHECK(detection(make_timed_result("calm", {10})).text == "-");
  CHECK(make_field_formatter(get_field("completion_s.mean"))(make_timed_result("failing", {infinite_time}))
            .text == "never");
}

TEST_CASE("causes are ordered by weighted probability, not by forced occurrences") {
  RunMetrics forced = make_run_metrics({infinite_time});
  forced.causes = {{{JobOutcome::failed, "rare"}, 1}};
  const RunMetrics succeeded = make_run_metrics({10});
  const StrategyResult result{
      "it", {{forced, succeeded, make_run_metrics({infinite_time}), 0.999}, {forced, succeeded, {}, 0.999}}};
  const std::vector<CauseCount> causes = result.count_causes();
  CHECK(causes.at(0).cause.text == "out of attempts");
  CHECK(causes.at(0).probability == doctest::Approx(0.999 / 2));
  CHECK(causes.at(1).probability == doctest::Approx(0.001));
}

}  // namespace
}  // namespace faultline
