#include <format>

#include "tests/support/shared_file.hpp"
#include "tests/tools/import_sandbox.hpp"

namespace faultline {
namespace {

const Stage& get_stage(const Scenario& scenario, int job, int stage) {
  return scenario.workload.jobs.at(job).stages.at(stage);
}
std::vector<Seconds> get_task_times(const Stage& stage) {
  return std::get<std::vector<Seconds>>(stage.task_time);
}

std::string make_stage_info(int id, int rdd, int tasks, std::string_view parents) {
  return std::format(
      R"({{"Stage ID":{},"Stage Name":"map at X","Number of Tasks":{},"Parent IDs":[{}],"RDD Info":[{{"RDD ID":{}}}]}})",
      id, tasks, parents, rdd);
}

std::string make_job_start(int id, int second, const std::string& stages) {
  return std::format(
      R"({{"Event":"SparkListenerJobStart","Job ID":{},"Submission Time":{}000,"Stage Infos":[{}]}})"
      "\n",
      id, second, stages);
}

std::string make_task_end(int stage, int index, int seconds, std::string_view type = "ShuffleMapTask",
                          std::string_view reason = "Success") {
  return std::format(
      R"({{"Event":"SparkListenerTaskEnd","Stage ID":{},"Task Type":"{}","Task End Reason":{{"Reason":"{}"}},)"
      R"("Task Info":{{"Index":{},"Launch Time":1000,"Finish Time":{}000}},"Task Metrics":{{"Input Metrics":{{"Bytes Read":100}},)"
      R"("Shuffle Write Metrics":{{"Shuffle Bytes Written":10}}}}}})"
      "\n",
      stage, type, reason, index, seconds + 1);
}

const std::string spark_executors =
    R"({"Event":"SparkListenerExecutorAdded","Executor ID":"1","Executor Info":{"Host":"a","Total Cores":2}})"
    "\n"
    R"({"Event":"SparkListenerExecutorAdded","Executor ID":"2","Executor Info":{"Host":"a","Total Cores":1}})"
    "\n";

/// Job 1 skips an alias of job 0's stage, as an adaptive query does. Job 2 is independent and never ends.
const std::string log_head = spark_executors + make_job_start(0, 100, make_stage_info(0, 5, 2, "")) +
                             make_task_end(0, 0, 50, "ShuffleMapTask", "ExceptionFailure") +
                             make_task_end(0, 1, 7) + make_task_end(0, 0, 3) + make_task_end(0, 1, 9);
const std::string log_tail =
    make_job_start(1, 110, make_stage_info(1, 5, 2, "") + ',' + make_stage_info(2, 6, 1, "1")) +
    make_task_end(2, 0, 4, "ResultTask") + make_job_start(2, 130, make_stage_info(3, 7, 4, "")) +
    make_task_end(3, 2, 6) + R"({"Event":"SparkListenerTaskEnd","Sta)";

TEST_CASE("a Spark log's release determines which of its settings are defaults, and which names are read") {
  const ImportSandbox sandbox;
  const auto import_release = [&](std::string_view release) {
    sandbox.write("log",
                  std::format(R"({{"Event":"SparkListenerLogStart","Spark Version":"{}"}})", release) + R"(
{"Event":"SparkListenerEnvironmentUpdate","Spark Properties":{"spark.blacklist.enabled":"true","spark.speculation":"true","spark.speculation.quantile":"0.9"}}
)" + log_head);
    return sandbox.import_files("log");
  };
  const auto vendor = import_release("3.5.1-amzn-0");
  CHECK(vendor.text == match_substring(R"("spark.version": "3.5.1")"));
  CHECK(vendor.strategies.front().settings.user_values.contains("spark.excludeOnFailure.enabled"));
  CHECK(vendor.strategies.front().settings.user_values.contains("spark.speculation.quantile"));
  const auto recent = import_release("4.1.2");
  CHECK(recent.notes ==
        match_substring("spark.blacklist.enabled is skipped: release 4.1.2 does not read it"));
  CHECK_FALSE(recent.strategies.front().settings.user_values.contains("spark.speculation.quantile"));
  CHECK(import_release("2.4.8").notes == match_substring("so spark.version is set to 3.5"));
}

TEST_CASE("a Spark stage is blocking unless its tasks hid much of their fetch") {
  const ImportSandbox sandbox;
  // The reduce takes 10 s, and fetches from one other executor.
  const auto import_reduce = [&](int wait_ms, int request_ms) {
    sandbox.write(
        "log",
        spark_executors +
            make_job_start(0, 100, make_stage_info(0, 5, 1, "") + ',' + make_stage_info(1, 6, 1, "0")) +
            make_task_end(0, 0, 3) +
            std::format(
                R"({{"Event":"SparkListenerTaskEnd","Stage ID":1,"Task Type":"ResultTask","Task End Reason":{{"Reason":"Success"}},)"
                R"("Task Info":{{"Index":0,"Launch Time":1000,"Finish Time":11000}},"Task Metrics":{{"Shuffle Read Metrics":{{)"
                R"("Remote Bytes Read":1000000,"Remote Blocks Fetched":1,"Fetch Wait Time":{},"Remote Requests Duration":{}}}}}}})"
                "\n",
                wait_ms, request_ms));
    const Stage stage = get_stage(sandbox.import_files("log"), 0, 1);
    return std::pair{stage.blocking, std::get<Distribution>(stage.task_time).mean.value()};
  };
  CHECK(import_reduce(4000, 4200) == std::pair{true, 6.0});
  CHECK(import_reduce(1000, 6000) == std::pair{false, 10.0});
  CHECK(import_reduce(0, 100) == std::pair{true, 10.0});
  CHECK(import_reduce(1000, 0) == std::pair{true, 9.0});
}

TEST_CASE("a Spark log keeps its DAG, first successes and bytes in every storage format") {
  const ImportSandbox sandbox;
  sandbox.write("whole", log_head + log_tail);
  sandbox.write("rolling/events_1_app", log_head);
  sandbox.write("rolling/events_2_app", log_tail);
  sandbox.write("rolling/appstatus_app.inprogress", "");
  REQUIRE(sandbox.run("gzip -k whole rolling/events_1_app && rm rolling/events_1_app").status == 0);
  for (const char* name : {"whole", "whole.gz", "rolling"}) {
    const auto scenario = sandbox.import_files(name);
    REQUIRE(scenario.workload.jobs.size() == 2);
    CHECK(get_task_times(get_stage(scenario, 0, 0)) == std::vector{3_s, 7_s});
    CHECK(get_stage(scenario, 0, 0).input == Bytes{200});
    CHECK(get_stage(scenario, 0, 0).output == Bytes{20});
    CHECK(get_stage(scenario, 0, 1).from.size() == 1);
    CHECK(get_stage(scenario, 0, 1).sink == Sink::client);
    CHECK(scenario.workload.jobs.back().submit == 30_s);
    CHECK(get_stage(scenario, 1, 0).input == Bytes{400});  // one task of four ended
    CHECK(scenario.cluster.get_node_count() == 1);
    CHECK(scenario.cluster.node.cores == 3);
  }
  const auto single_job = sandbox.import_files("whole --job 1 --nodes 6 --cores 8 --compare flink");
  CHECK(single_job.workload.jobs.size() == 1);
  CHECK(single_job.workload.jobs.front().stages.size() == 2);
  CHECK(single_job.cluster.get_node_count() * single_job.cluster.node.cores == 48);
  CHECK(single_job.strategies.back().engine == "flink");
  CHECK(sandbox.expect_error("import whole --job 7") == match_substring("numbered from 0 to 2"));
  CHECK(sandbox.expect_error("import rolling/events_2_app") == match_substring("is missing"));
  sandbox.write("broken", spark_executors +
                              R"({"Event":"SparkListenerJobStart",})"
                              "\n" +
                              log_head);
  CHECK(sandbox.expect_error("import broken") == match_substring("broken:3: not valid JSON"));
}

TEST_CASE("a large stage keeps its mean and its straggler") {
  const ImportSandbox sandbox;
  std::string log = spark_executors + make_job_start(0, 1, make_stage_info(0, 0, 100, ""));
  for (int task = 0; task < 100; ++task) log += make_task_end(0, task, task == 40 ? 1010 : 10);
  sandbox.write("log", log);
  const Stage stage = get_stage(sandbox.import_files("log"), 0, 0);
  CHECK(std::get<Distribution>(stage.task_time) == Distribution::make_constant(20_s));
  CHECK(stage.skew == 50.5);
  CHECK(get_task_times(get_stage(sandbox.import_files("log --all-tasks"), 0, 0)).at(40).value() ==
        doctest::Approx(1010).epsilon(1e-3));
}

TEST_CASE("imported task times exclude the default copy time of 1.7 s per GB") {
  const ImportSandbox sandbox;
  const auto get_mean_time = [](const Scenario& scenario, int stage) {
    return std::get<Distribution>(get_stage(scenario, 0, stage).task_time).mean.value();
  };

  // Each map writes 1 GB. The straggler's 1010 s are 50.5 x (18.3 s + 1.7 s).
  std::string log =
      spark_executors +
      make_job_start(0, 1, make_stage_info(0, 0, 100, "") + ',' + make_stage_info(1, 1, 1, "0"));
  for (int task = 0; task < 100; ++task) log += make_task_end(0, task, task == 40 ? 1010 : 10);
  sandbox.write("log", log + make_task_end(1, 0, 200, "ResultTask"));
  sandbox.run(R"(sed -i 's/Written":10}/Written":1000000000}/' log)");
  const auto spark = sandbox.import_files("log");
  CHECK(get_mean_time(spark, 0) == doctest::Approx(20 - 1.7));
  CHECK(get_stage(spark, 0, 0).skew == 50.5);
  CHECK(get_mean_time(spark, 1) == doctest::Approx(200 - 170));
  CHECK_FALSE(spark.text.contains("copy.overhead"));
  // The copying of a blocking stage's input overlaps its wait for the fetch.
  sandbox.run(R"(sed -i '$s/"Input Metrics"/"Shuffle Read Metrics":{"Fetch Wait Time":50000},&/' log)");
  CHECK(get_mean_time(sandbox.import_files("log"), 1) == doctest::Approx(200 - 170));

  sandbox.write("trace.json", R"({"jobID": "job_1_0001", "outcome": "SUCCESS", "submitTime": 1000,
     "mapTasks": [{"taskID": "m", "attempts": [{"result": "SUCCESS", "hostName": "a", "startTime": 1000, "finishTime": 21000}]}],
     "reduceTasks": [{"taskID": "r", "attempts": [{"result": "SUCCESS", "hostName": "a", "startTime": 21000,
       "finishTime": 31000, "reduceShuffleBytes": 10000000000}]}]})");
  const auto hadoop = sandbox.import_files("trace.json");
  CHECK(get_mean_time(hadoop, 0) == doctest::Approx(20 - 17));
  CHECK(get_mean_time(hadoop, 1) == 0);
  CHECK_FALSE(hadoop.text.contains("copy.overhead"));

  for (const auto& [policy, expected_s] : {std::pair{"TASK", 40 - 17}, {"QUERY", 40}}) {
    sandbox.write(
        "q.json",
        std::format(R"({{"queryId": "q", "state": "FINISHED", "queryStats": {{}}, "retryPolicy": "{}",
      "outputStage": {{"stageId": "q.0", "stageStats": {{"totalScheduledTime": "40.00s", "outputDataSize": "10000000000B"}}}}}})",
                    policy));
    CHECK(get_mean_time(sandbox.import_files("q.json"), 0) == doctest::Approx(expected_s));
  }
}

TEST_CASE("a Trino query's splits become tasks, and its join keeps its build side") {
  const ImportSandbox sandbox;
  const std::string query = R"({"queryId": "q", "state": "STATE", "queryStats": {}, "outputStage": {
    "stageId": "q.0", "stageStats": {"totalDrivers": 2, "totalScheduledTime": "1.00m"},
    "plan": {"root": {"@type": "join", "left": {}, "right": {"@type": "remoteSource", "sourceFragmentIds": ["1"]}}},
    "subStages": [{"stageId": "q.1", "stageStats": {},
      "plan": {"id": "1", "outputPartitioningScheme": {"partitioning": {"handle": {"connectorHandle": {"function": "BROADCAST"}}}}},
      "tasks": [{"taskStatus": {"taskId": "q.1.0.0", "state": "FAILED", "nodeId": "a"}, "stats": {"totalScheduledTime": "1.00h"}},
        {"taskStatus": {"taskId": "q.1.0.1", "state": "FINISHED", "nodeId": "b"},
         "stats": {"elapsedTime": "10.00s", "physicalInputDataSize": "2kB", "outputDataSize": "100B", "pipelines": [
           {"totalDrivers": 6, "totalScheduledTime": "6.00s", "operatorSummaries": [
             {"operatorType": "TableScanOperator", "blockedWall": "24.00s"},
             {"operatorType": "TaskOutputOperator", "blockedWall": "9.00m"}]}]}}]}]}})";
  sandbox.write("q.json", query);
  CHECK(sandbox.expect_error("import q.json") == match_substring("import one that finished"));
  sandbox.run("sed -i s/STATE/FINISHED/ q.json");
  const auto scenario = sandbox.import_files("q.json");
  CHECK(get_stage(scenario, 0, 0).tasks == 6);
  CHECK(std::get<Distribution>(get_stage(scenario, 0, 0).task_time).mean == 5_s);
  CHECK(get_stage(scenario, 0, 0).input == Bytes{2048});
  CHECK(get_stage(scenario, 0, 1).from.at(0).build);
  CHECK(get_stage(scenario, 0, 1).from.at(0).exchange == Exchange::broadcast);
  CHECK(scenario.cluster.get_node_count() == 2);
  CHECK(scenario.cluster.node.cores == 3);
}

TEST_CASE("a Rumen job imports successful attempts, and a reduce's time after the last map") {
  const ImportSandbox sandbox;
  sandbox.write("trace.json", R"({"jobID": "job_1_0001", "submitTime": 5000, "mapTasks": []}
    {"jobID": "job_1_0002", "outcome": "SUCCESS", "submitTime": 9000, "launchTime": 16000,
     "mapTasks": [{"taskID": "m", "inputBytes": 70, "attempts": [
       {"result": "FAILED", "hostName": "a", "startTime": 0, "finishTime": 99000},
       {"result": "SUCCESS", "hostName": "/r/a", "startTime": 1000, "finishTime": 4000, "hdfsBytesRead": -1, "mapOutputBytes": 50}]}],
     "reduceTasks": [{"taskID": "r", "attempts": [{"result": "SUCCESS", "hostName": "/r/b", "startTime": 1000,
       "shuffleFinished": 8000, "finishTime": 10000, "reduceShuffleBytes": 20, "hdfsBytesWritten": 5}]}]})");
  sandbox.write("racks.json",
                R"({"name": "", "children": [{"name": "r", "children": [{"name": "a"}, {"name": "b"}]},
                                                          {"name": "s", "children": [{"name": "c"}, {"name": "d"}]}]})");
  const auto scenario = sandbox.import_files("trace.json");
  CHECK(scenario.notes == match_substring("no map succeeded: 1"));
  CHECK(scenario.cluster.get_node_count() == 2);
  CHECK(std::get<Distribution>(get_stage(scenario, 0, 0).task_time).mean == 3_s);
  CHECK(get_stage(scenario, 0, 0).input == Bytes{70});
  CHECK(get_stage(scenario, 0, 0).output == Bytes{20});
  CHECK(std::get<Distribution>(get_stage(scenario, 0, 1).task_time).mean == 6_s);
  CHECK(sandbox
            .run("faultline import trace.json -o s.json && faultline run s.json --set "
                 "workload.jobs.0.queued=1d --json | grep -c '\"mean\": 864[0-9][0-9]'")
            .status == 0);
  CHECK(scenario.workload.jobs.front().queued == 7_s);
  const Cluster cluster = sandbox.import_files("trace.json racks.json --job 2").cluster;
  CHECK(cluster.racks == 2);
  CHECK(cluster.nodes_per_rack == 2);
}

TEST_CASE("public logs match their published counts") {
  const ImportSandbox sandbox;
  for (const auto& [file, counts] : std::vector<std::pair<std::string, std::string>>{
           {"spark/executor-loss.jsonl.gz",
            "79 succeeded, 1 failed, 0 unfinished. Task ends: 1 ExecutorLostFailure, 2 FetchFailed, "
            "50 Resubmitted, 8577 Success. Task time: 73.427 s, 0.360 s"},
           {"spark/spark1-failed-job.jsonl.gz", "31 Success. Task time: 8.820 s, 0.046 s"},
           {"hadoop/trace_12m.json.gz", "46 jobs of Hadoop with 170 maps and 277 reduces on 7 hosts"},
           {"hadoop/job-tracker-logs-trace-output.gz",
            "253 hosts. Attempts: 203 succeeded, 4 failed, 69 killed"},
           {"hadoop/19-jobs.topology.json.gz", "1545 hosts in 41 racks"},
           {"hadoop/sleep-job-SUCCEEDED.jhist", "10 maps and 1 reduce on 1 host. Attempts: 12 succeeded"},
           {"workloads/FB-2009_samples_24_times_1hr_0_first50jobs.tsv", "SWIM trace of 50 jobs"}}) {
    const auto path = find_shared_file("data/" + file);
    if (!path) continue;
    CHECK(sandbox.import_files(*path).notes == match_substring(counts));
  }
}

}  // namespace
}  // namespace faultline
