#include "analysis/storage/store.hpp"

#include "analysis/execution/record_run.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/forked_workers.hpp"
#include "tests/tools/restart_sandbox.hpp"

namespace faultline {
namespace {

const std::string small_sweep =
    "faultline sweep s.json --vary olap.restart.delay=1s,1min --vary faults.0.every.mean=10min,9h "
    "--set olap.max.attempts=3 --runs 9 --json ";

TEST_CASE("one process, two workers and four shards produce identical output") {
  const RestartSandbox sandbox;
  const std::string expected = sandbox.run(small_sweep + "--jobs 1 --out one").out;
  CHECK(expected == match_substring("\"weighted\": true"));
  CHECK(sandbox.run(small_sweep + "--jobs 2").out == expected);
  CHECK(sandbox.run("faultline report one --json").out == expected);

  const std::string array =
      "export SLURM_ARRAY_TASK_MIN=10 SLURM_ARRAY_TASK_MAX=16 SLURM_ARRAY_TASK_STEP=2 "
      "SLURM_ARRAY_TASK_COUNT=4; ";
  sandbox.run(array + "for k in 10 12 16; do (export SLURM_ARRAY_TASK_ID=$k; " + small_sweep +
              "--out four) & done; wait");
  const auto partial = sandbox.run("faultline report four --json");
  CHECK(partial.status == 2);
  CHECK(partial.err == match_substring("shards: 3/4."));
  CHECK(nlohmann::json::parse(partial.out).at("missing").at("runs") == 9);
  CHECK(sandbox.run("faultline report four").out == match_substring("Incomplete"));

  CHECK(sandbox.run(small_sweep + "--shard 3/4 --out third").status == 0);
  CHECK(sandbox.run("faultline report four third --json").out == expected);
  CHECK(sandbox.run("cmp one/runs.csv four/runs.csv && cmp one/summary.csv four/summary.csv").status == 0);
  CHECK(
      sandbox
          .run(array + "export SLURM_ARRAY_TASK_ID=10 SLURM_ARRAY_TASK_COUNT=2; " + small_sweep + "--out odd")
          .err == match_substring("--shard"));
}

TEST_CASE("a full disk and a kill lose no finished run") {
  const RestartSandbox sandbox;
  const std::string command = " run s.json --runs 300 --json --jobs 2 --out d";
  const auto full = sandbox.run("ulimit -f 20; faultline" + command);
  CHECK(full.status == 3);
  CHECK(full.err == match_substring("cannot write d/runs/shard-1-of-1.jsonl"));
  sandbox.run("head -n -1 d/runs/* > kept");
  const auto killed = sandbox.run(
      "'" FAULTLINE_BINARY "'" + command +
      " & until [ $(wc -l < d/runs/shard-1-of-1.jsonl) -gt 60 ]; do :; done; kill -9 $!; wait $!");
  CHECK(killed.status == 137);
  CHECK(sandbox.run("faultline report d").err == match_substring("To resume: faultline run s.json"));

  CHECK(sandbox.run("faultline" + command).out == sandbox.run("faultline run s.json --runs 300 --json").out);
  CHECK(sandbox.run("cat d/runs/* | wc -l").out == "300\n");
  CHECK(sandbox.run("test -s kept && cmp -n $(wc -c < kept) kept d/runs/*").status == 0);
}

TEST_CASE("an output directory accepts more runs and other prices, but no other scenario") {
  const RestartSandbox sandbox;
  sandbox.run("faultline run s.json --runs 5 --out d; echo '// a remark' >> s.json");
  CHECK(sandbox.run("faultline run s.json --runs 8 --price 2 --out d").status == 0);
  CHECK(sandbox.run("cat d/runs/* | wc -l; cp -r d before").out == "8\n");
  for (const char* change :
       {"--seed 2", "--set olap.restart.delay=2s", "--sampling plain", "--first-run 1"}) {
    const auto result = sandbox.run(std::string{"faultline run s.json --out d "} + change);
    CHECK(result.status == 2);
    CHECK(result.err == match_substring("another scenario"));
  }
  CHECK(sandbox.run("diff -r d before").status == 0);
  CHECK(sandbox.run_json("run d/scenario.json") == sandbox.run_json("report d"));
  CHECK(sandbox.run_json("report d --deadline 10h").at("strategies").at("query").at("deadline_share") == 1);

  sandbox.write("mine/scenario.json", "precious");
  CHECK(sandbox.run("faultline run s.json --out mine; cat mine/scenario.json").out == "precious");
}

TEST_CASE("an output directory stores its traces, and detects a changed trace") {
  const RestartSandbox sandbox;
  sandbox.write("jobs.tsv", "a\t0\t0\t1000000\t0\t0\nb\t50\t50\t9000000\t0\t0\n");
  const std::string command =
      R"(faultline run s.json --runs 2 --set 'workload={"trace": "jobs.tsv"}' --json --out d)";
  const std::string first = sandbox.run(command).out;
  sandbox.write("jobs.tsv", "a\t0\t0\t2000000\t0\t0\n");
  CHECK(sandbox.run(command).status == 2);
  CHECK(sandbox.run("rm jobs.tsv s.json; mv d moved; faultline report moved --json").out == first);
  CHECK(sandbox.run("faultline run moved/scenario.json --json").out == first);
}

TEST_CASE("runs with internal errors or corrupt lines are reported and rerun") {
  const RestartSandbox sandbox;
  const std::string expected = sandbox.run(small_sweep + "--jobs 1 --out d").out;
  sandbox.run(R"(sed -i -E '2s/"actual".*/"broken":"oops"}/; 5s/actual.*//' d/runs/*)");
  const auto report = sandbox.run("faultline report d");
  CHECK(report.status == 3);
  CHECK(report.err == match_substring("shard-1-of-1.jsonl:5: skipped 1 corrupt line"));
  CHECK(report.err ==
        match_substring("failed: oops\nTo repeat it: faultline run s.json --set olap.max.attempts=3 --set "
                        "olap.restart.delay=1s --set faults.0.every.mean=9h --first-run 0 --runs 1"));
  CHECK(sandbox.run(small_sweep + "--out d").out == expected);
}

TEST_CASE("user-provided text is escaped in the CSV files") {
  const RestartSandbox sandbox;
  sandbox.run(R"(faultline run s.json --runs 1 --set 'strategies={"=1+1,\"x": {"engine": "olap"}}' --out d)");
  CHECK(sandbox.run("cat d/runs.csv").out == match_substring("\n0,\"'=1+1,\"\"x\",0,struck,"));
}

TEST_CASE("a stored run is reproduced exactly from its number") {
  const RestartSandbox sandbox;
  const std::string directory =
      sandbox
          .run(
              R"(faultline run s.json --runs 3 --set 'faults.1={"kind": "slow", "target": "r0n0", "factor": 0.5}' --out d >/dev/null; printf %s "$PWD/d")")
          .out;
  const StoredStudy stored = load_study(std::vector{directory}, {});
  const Scenario& scenario = stored.study.points.front().scenario;
  const RunResult& run = stored.results.points.at(0).strategies.at(0).runs.at(2);
  WorkerPool workers = make_forked_workers();
  const ReplayedRun replay = replay_run(workers, scenario, 0, run.run);
  CHECK(run.actual.faults > 0);
  CHECK(compute_run_metrics(replay.event_log, scenario) == run.actual);
  CHECK(replay.result.unforced.value() == run.unforced);
  CHECK(replay.result.baseline == run.baseline);
}

// The directory was written by the first release. Never regenerate it.
TEST_CASE("results in format 1 load, regardless of fields added since") {
  const RestartSandbox sandbox;
  sandbox.run("cp -r " FAULTLINE_SOURCE_DIR "/tests/tools/format-1 d");
  const auto result = sandbox.run_json("report d").at("points").at(1).at("strategies").at("query");
  CHECK(result.at("failed") == 2);
  CHECK(result.at("success_share").get<double>() == doctest::Approx(std::exp(-0.01)));
  CHECK(result.at("baseline_s").at("mean") == 3600);
  CHECK(result.at("failed_attempts").at("max") == 1);

  sandbox.run(R"(sed -i 's/"actual":{/&"newer":[1],/' d/runs/*; sed -i '/"restarts",/d' d/manifest.json)");
  const auto older = sandbox.run_json("report d").at("points").at(1).at("strategies").at("query");
  CHECK(older.at("restarts").is_null());
  CHECK(older.at("completion_s") == result.at("completion_s"));
  CHECK(sandbox.run(R"(sed -i 's/"format": 1/"format": 2/' d/manifest.json; faultline report d)").err ==
        match_substring("newer"));
}

TEST_CASE("a report shows the automatic choice of its stored runs, and names an older release") {
  const RestartSandbox sandbox;
  sandbox.run("faultline run s.json --runs 2 --set olap.recovery=coarse --set olap.materialize=auto --out d");
  const auto get_choice = [&] {
    return sandbox.run_json("report d").at("strategies").at("query").at("auto").at("olap.materialize");
  };
  CHECK(get_choice() == "none");
  sandbox.run(R"(sed -i 's/"olap.materialize": "none"/"olap.materialize": "as-it-was"/' d/manifest.json)");
  CHECK(get_choice() == "as-it-was");
  CHECK(sandbox.run("cat d/report.md").out == match_substring("as-it-was"));
  sandbox.run(R"(sed -i 's/"auto":/"other":/; s/"version": ".*"/"version": "0.1.0"/' d/manifest.json)");
  CHECK(get_choice() == "not recorded");
  CHECK(sandbox.run("cat d/report.md").out == match_substring("Faultline 0.1.0 simulated these runs"));
  CHECK(sandbox.run("grep 'sets olap' d/report.md").out.empty());
}

TEST_CASE("results of 0.1.0 load with a failure log that is now rejected") {
  const RestartSandbox sandbox;
  sandbox.write(
      "log.csv",
      "start,node,downtime_min\n2010-01-01 13:00,a,30\n2023-01-04 00:00,b,30\n2023-01-04 00:00,b,30\n");
  const std::string run = R"(faultline run s.json --runs 2 --out d --set 'faults.0={"trace": "log.csv")";
  CHECK(sandbox.run(run + "}'").status == 2);
  REQUIRE(sandbox.run(run + R"(, "longest_gap": "20y", "repeats": "each"}')").status == 0);
  const auto before = sandbox.run_json("report d");
  sandbox.run(R"(sed -i 's/, ."longest_gap[^}]*//' d/manifest.json)");
  CHECK(sandbox.run("faultline report d --markdown").out == match_substring("rejects their log"));
  sandbox.run(R"(sed -i 's/"version": ".*"/"version": "0.1.0"/' d/manifest.json)");
  CHECK(sandbox.run_json("report d") == before);
  CHECK(sandbox.run("grep 'rejects their log' d/report.md").out.empty());
  CHECK(sandbox.run("grep 'duplicate entries are skipped' d/report.md").out.empty());
}

TEST_CASE("requesting fewer runs leaves the output directory's files complete") {
  const RestartSandbox sandbox;
  sandbox.run("faultline run s.json --runs 9 --out d; cp -r d before");
  CHECK(sandbox.run_query("--runs 2 --out d").at("runs") == 2);
  CHECK(sandbox.run("for f in runs.csv summary.csv scenario.json; do cmp d/$f before/$f || exit 1; done")
            .status == 0);
  CHECK(sandbox.run("cat d/report.md").out == match_substring("s.json --runs 9 --out d"));
  CHECK(sandbox.run("faultline report d --markdown").out == match_substring("s.json --runs 9 --out d"));
}

TEST_CASE("report permanently merges the other directories into the first") {
  const RestartSandbox sandbox;
  const std::string expected = sandbox.run(small_sweep).out;
  sandbox.run(small_sweep + "--shard 1/2 --out a; " + small_sweep + "--shard 2/2 --out b");
  CHECK(sandbox.run("faultline report a b && faultline report a b a && rm -r b").status == 0);
  CHECK(sandbox.run("faultline report a --json").out == expected);
  CHECK(sandbox.run("cat a/runs/* | wc -l").out == "36\n");

  sandbox.run("faultline run s.json --runs 2 --out few; faultline run s.json --runs 5 --out more");
  sandbox.run("faultline report few more");
  CHECK(sandbox.run_json("report few") == sandbox.run_json("report more"));
}

}  // namespace
}  // namespace faultline
