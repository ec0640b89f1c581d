#include <doctest/doctest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <format>

#include "analysis/report/table.hpp"
#include "analysis/report/text.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/skip.hpp"
#include "tests/tools/sandbox.hpp"

namespace faultline {
namespace {

using nlohmann::json;

/// The substrings between each `open` and the next `close`.
std::vector<std::string> extract_between(const std::string& text, const std::string& open,
                                         const std::string& close) {
  std::vector<std::string> found;
  for (std::size_t offset = text.find(open); offset != std::string::npos; offset = text.find(open, offset)) {
    offset += open.size();
    found.push_back(text.substr(offset, text.find(close, offset) - offset));
  }
  return found;
}

/// Stores a study of 100 s of work on four nodes, and renders its report.
class ReportSandbox : public Sandbox {
 public:
  explicit ReportSandbox(const std::string& arguments) {
    write("s.json", R"({
      "name": "</title><b>bold", "description": "[link](http://x) & <img src=x onerror=console.error(1)>",
      "cluster": {"nodes_per_rack": 4, "spares": 1, "node": {"cores": 2}, "storage": {"kind": "external"}},
      "workload": {"stages": [{"name": "a", "tasks": 8, "task_time": "100s"}]},
      "faults": [{"kind": "crash", "target": "any-node", "every": {"dist": "exponential", "mean": "2min"}, "duration": "30s"}],
      "strategies": {
        "</script>": {"engine": "olap", "overheads": "none"},
        "=1+1": {"engine": "mpi", "overheads": "none", "config": {
          "mpi.detection.timeout": "1min",
          "mpi.checkpoint.interval": "30s", "mpi.checkpoint.overhead": "10s", "mpi.max.attempts": 2}}},
      "runs": 30, "sampling": "plain", "node_hour_price": 90})");
    const Result result = run("faultline " + arguments + " --json --out out");
    REQUIRE_MESSAGE(result.status == 0, result.err);
    results = json::parse(result.out);
  }

  /// Returns false if there is no browser. Offline, the page must draw every chart and log no message.
  bool render_page() {
    if (run("command -v chromium").status != 0) {
      report_skip("there is no chromium on the PATH");
      return false;
    }
    const Result rendered = run(std::format(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND' "
        "--user-data-dir=profile "
        "--enable-logging=stderr {} --dump-dom \"file://$PWD/out/report.html\"",
        geteuid() == 0 ? "--no-sandbox" : ""));
    REQUIRE_MESSAGE(rendered.status == 0, rendered.err);
    CHECK_MESSAGE(!rendered.err.contains(":CONSOLE"), rendered.err);
    page = rendered.out.substr(0, rendered.out.find("<footer>"));
    CHECK(extract_between(page, "<figure class=\"chart\"><div", ">").size() ==
          extract_between(page, "<figure class=\"chart\">", "<").size());
    return true;
  }

  /// The cells of the first table row with `heading` that follows the text `after`.
  std::vector<std::string> get_row(const std::string& after, const std::string& heading) const {
    REQUIRE(page == match_substring(after));
    const std::string html =
        extract_between(page.substr(page.find(after)), "<th scope=\"row\">" + heading + "</th>", "</tr>")
            .at(0);
    std::vector<std::string> cells = extract_between(html, "<td", "</td>");
    for (std::string& cell : cells) cell.erase(0, cell.find('>') + 1);
    return cells;
  }

  json results;
  std::string page;
};

double get_metric_mean(const json& result, const char* metric) { return result.at(metric).at("mean"); }

TEST_CASE("the page shows the values of --json, and names are escaped") {
  ReportSandbox study{"run s.json"};
  if (!study.render_page()) return;
  const json& query = study.results["strategies"]["</script>"];
  const json& ranks = study.results["strategies"]["=1+1"];
  CHECK(study.page == match_substring("<h1>&lt;/title&gt;&lt;b&gt;bold</h1>"));
  CHECK(study.page ==
        match_substring("<p class=\"verdict\">&lt;/script&gt; wins: it succeeded in 30 of 30 runs, against " +
                        ranks["succeeded"].dump()));
  CHECK(study.page == match_substring("<h4>&lt;/script&gt;<span>succeeded after"));  // drawn by the script
  CHECK(!study.page.contains("<img"));
  CHECK(extract_between(study.page, "<canvas", ">").size() == 3);

  // Three pauses of 10 s occupy ten cores, on five nodes at 90 per hour.
  const std::vector<std::string> costs = study.get_row("Cost by strategy", "=1+1");
  CHECK(costs.at(0) == "2 min 10 s");
  CHECK(costs.at(1) == "30 s");
  CHECK(costs.at(2) == '*' + format_seconds(get_metric_mean(ranks, "delay_s")));
  CHECK(costs.at(4) == "0.0833");
  CHECK(costs.at(6) == "3.75");
  CHECK(study.get_row("Cost by strategy", "&lt;/script&gt;").at(7) ==
        format_number(get_metric_mean(query, "cost") - 12.5));
  CHECK(study.get_row("Failures", "=1+1").at(1) ==
        match_substring(std::format("({} of 30 runs)", ranks["causes"][0]["runs"].dump())));
  CHECK(study.get_row("Distribution of the completion time", "&lt;/script&gt;").at(2) ==
        format_seconds(query["completion_s"]["p95"]));

  double hours = 0;
  for (const auto& [part, metric] : {std::pair{"useful work", "useful_work_s"},
                                     {"lost work", "lost_work_s"},
                                     {"waiting for detection", "detection_core_s"},
                                     {"back-off", "back_off_core_s"},
                                     {"down", "down_core_s"},
                                     {"idle", "idle_core_s"}}) {
    const std::string cell_text = study.get_row("Core time breakdown", part).at(0);
    CHECK(cell_text.starts_with(format_number(get_metric_mean(query, metric) / 3600)));
    hours += std::stod(cell_text);
  }
  CHECK(hours == doctest::Approx(get_metric_mean(query, "completion_s") * 10 / 3600).epsilon(0.005));
}

TEST_CASE("a sweep's heat map and curves show its points") {
  ReportSandbox study{
      "sweep s.json --runs 5 --vary olap.detection.timeout=5s,30s --vary olap.restart.delay=1s,20s,1min"};
  if (!study.render_page()) return;
  const auto get_point_time = [&](int point) {
    return get_metric_mean(study.results["points"][point]["strategies"]["</script>"], "completion_s");
  };
  const std::vector<std::string> current = study.get_row("class=\"heat\"", "30s");
  CHECK(current.at(0).starts_with(format_seconds(get_point_time(3))));
  CHECK(current.at(0).ends_with("current"));
  CHECK(current.at(2).starts_with(format_seconds(get_point_time(5))));
  // Five runs show no significant gain, so the current point is kept and none is marked best.
  CHECK(study.results["best_by_strategy"]["</script>"]["point"] == 3);
  for (const std::string& cell : study.get_row("class=\"heat\"", "5s")) CHECK_FALSE(cell.ends_with("best"));
  const json chart = json::parse(extract_between(study.page, "application/json\">", "</script>").at(0));
  CHECK(chart["guides"][0] == json{{"label", "current"}, {"at", 30}, {"level", false}});
  CHECK(chart["curves"][0]["name"] == "</script>");
}

TEST_CASE("a stream's page shows its lag, and a page of failures shows their cause") {
  ReportSandbox stream{
      R"(run s.json --runs 3 --set 'strategies={"flink": {"engine": "flink", "config": {"execution.checkpointing.interval": "10s"}}}' )"
      R"(--set 'workload={"duration": "10min", "slo": {"lag": "30s"}, "stages": [{"name": "in", "tasks": 4, "rate": "100/s", "record_size": "1kB", "record_time": "1ms"}]}')"};
  if (!stream.render_page()) return;
  CHECK(stream.get_row("Lag in an average run", "flink").at(2) ==
        format_seconds(get_metric_mean(stream.results["strategies"]["flink"], "visible_lag_s")));
  CHECK(stream.page == match_substring("aria-label=\"visible lag, in"));

  ReportSandbox failing{
      R"(run s.json --runs 3 --set olap.max.attempts=2 --set 'faults=[{"kind": "task-error", "tasks": 1}]')"};
  REQUIRE(failing.render_page());
  CHECK(failing.page == match_substring("There is no winner"));
  CHECK(failing.get_row("Failures", "&lt;/script&gt;") ==
        std::vector<std::string>{"failed", "100% (3 of 3 runs)", "out of attempts: a task threw an error"});
}

TEST_CASE("names are escaped in Markdown and CSV, and stored results give the same report") {
  const ReportSandbox study{"run s.json"};
  const std::string markdown = study.run("cat out/report.md").out;
  CHECK(markdown.starts_with("# \\</title\\>\\<b\\>bold\n\n\\[link\\](http\\://x) \\& \\<img"));
  CHECK(markdown == match_substring("\n| \\=1+1 | 2 min 10 s | 30 s |"));
  CHECK(markdown == match_substring("| olap.detection.timeout | 30s | default |"));
  CHECK(markdown == match_substring("```\nfaultline run s.json --json --out out\n```"));
  CHECK(study.run("cat out/summary.csv").out == match_substring(",\"'=1+1\","));
  CHECK(study.run("mv out/report.html first.html && rm s.json && faultline report out --markdown").out ==
        markdown);
  CHECK(study.run("cmp first.html out/report.html").status == 0);
}

TEST_CASE(
    "a sweep of settings is compared with the current ones, and an environment sweep has no best point") {
  const ReportSandbox settings{
      "sweep s.json --runs 2 --set 'faults=[]' --set strategies.\\</script\\>=null --vary "
      "mpi.checkpoint.interval=30s,60s"};
  CHECK(settings.run("cat out/report.md").out ==
        match_substring("where the mean completion time is 1 min 50 s. That is 20 s better than with the "
                        "current settings.**"));
  const ReportSandbox rates{"sweep s.json --runs 2 --vary faults.0.every.mean=2min,1h,10h"};
  const std::string markdown = rates.run("cat out/report.md").out;
  CHECK(markdown == match_substring("**With faults.0.every.mean=2min: "));
  CHECK(!markdown.contains("Best"));
}

TEST_CASE("a stored run that no longer reproduces is not drawn") {
  const ReportSandbox study{"run s.json --runs 1"};
  CHECK(study.run("faultline report out --markdown").out == match_substring("Incident log"));
  CHECK(study.run(R"(sed -i 's/"end_s":/&1/' out/runs/*; faultline report out --markdown)").out ==
        match_substring("cannot be shown"));
}

TEST_CASE("explain describes the run that the report shows, and its trace contains that run's work") {
  const ReportSandbox study{"run s.json --runs 1 --first-run 3 --set faults.0.at=50s"};
  const json& query = study.results["strategies"]["</script>"];
  REQUIRE(get_metric_mean(query, "lost_work_s") > 0);
  const Sandbox::Result explained =
      study.run("faultline explain s.json --run 3 --set faults.0.at=50s --trace trace.json");
  CHECK(explained.out == match_substring("</script> succeeded after " +
                                         format_seconds(get_metric_mean(query, "completion_s"))));
  CHECK(study.run("faultline explain s.json --run 3 --strategy =1+1").out.find("</script> ") ==
        std::string::npos);

  double lost = 0;
  std::map<std::pair<int, int>, long> busy_until;
  const json trace = json::parse(study.run("cat trace.json").out);
  for (const json& event : trace.at("traceEvents")) {
    if (event["ph"] != "X") continue;
    const long start = event["ts"];
    CHECK(std::exchange(busy_until[{event["pid"], event["tid"]}], start + event["dur"].get<long>()) <= start);
    if (event["pid"] == 1 && event["name"] == "lost")
      lost += event["dur"].get<double>() / 1e6 * event["args"]["cores"].get<double>();
  }
  CHECK(lost == doctest::Approx(get_metric_mean(query, "lost_work_s")));

  CHECK(study.run("faultline explain s.json --trace trace.json").status == 0);
  CHECK(study.run("faultline explain s.json --trace s.json").err == match_substring("is not a trace"));
  CHECK(study.run("faultline explain s.json --trace nowhere/t.json").status == 2);
}

TEST_CASE("explain lists only the costliest incidents, unless --all is given") {
  const ReportSandbox study{"run s.json --runs 1"};
  const std::string command = "faultline explain s.json --set horizon=1h --set faults.0.every=40s";
  CHECK(study.run(command).out == match_substring("smaller incidents"));
  CHECK(study.run(command + " --all").out.find("smaller incidents") == std::string::npos);
}

}  // namespace
}  // namespace faultline
