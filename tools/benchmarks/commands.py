"""The commands other than run."""

import json
import random
import tempfile
from datetime import datetime, timedelta

from . import shapes
from .timing import memory, row, seconds, table

EXPIRY = "mapred.tasktracker.expiry.interval"
SMALL_JOB = {"cluster": shapes.cluster(1, 20), "workload": shapes.sort(20, maps_per_node=15),
             "faults": shapes.ONE_CRASH, "strategies": {"s": shapes.BATCH["mapreduce"]}}
TINY_JOB = {"cluster": shapes.cluster(1, 4), "workload": shapes.sort(1), "faults": shapes.ONE_CRASH,
            "strategies": {"s": shapes.BATCH["olap"]}}


def failure_log(rows):
    draw, time = random.Random(1), datetime(2024, 1, 1)
    yield "node,start,end"
    for _ in range(rows):
        time += timedelta(seconds=1 + round(draw.expovariate(1 / 900)))
        end = time + timedelta(seconds=60 + round(draw.expovariate(1 / 3600)))
        yield f"host-{draw.randrange(2000)},{time},{end}"


def event_log(tasks):
    def event(name, body):
        return json.dumps({"Event": f"SparkListener{name}", **body})

    start, ms_per_task, slots = 1_700_000_000_000, 5000, 400
    end = start + (tasks // slots + 1) * ms_per_task
    stage = {"Stage ID": 0, "Stage Attempt ID": 0, "Stage Name": "scan", "Number of Tasks": tasks, "Parent IDs": [],
             "Submission Time": start}
    yield event("LogStart", {"Spark Version": "3.5.0"})
    for executor in range(slots // 4):
        yield event("ExecutorAdded", {"Timestamp": start, "Executor ID": str(executor),
                                      "Executor Info": {"Host": f"host-{executor}", "Total Cores": 4}})
    yield event("JobStart", {"Job ID": 0, "Submission Time": start, "Stage Infos": [stage], "Stage IDs": [0]})
    yield event("StageSubmitted", {"Stage Info": stage})
    for task in range(tasks):
        launch = start + task // slots * ms_per_task
        yield event("TaskEnd", {
            "Stage ID": 0, "Stage Attempt ID": 0, "Task End Reason": {"Reason": "Success"},
            "Task Info": {"Task ID": task, "Index": task, "Executor ID": str(task % slots // 4),
                          "Launch Time": launch, "Finish Time": launch + ms_per_task - task % 97},
            "Task Metrics": {"Executor Run Time": ms_per_task - 100}})
    yield event("StageCompleted", {"Stage Info": {**stage, "Completion Time": end}})
    yield event("JobEnd", {"Job ID": 0, "Completion Time": end, "Job Result": {"Result": "JobSucceeded"}})


def commands(bench):
    """Each command at its usual size, and at ten times that."""
    def sweep(size):
        return bench.run("sweep", SMALL_JOB, "--vary", f"{EXPIRY}=10s..10min:5", "--runs", 20 * size, command="sweep")

    def tune(size):
        return bench.run("tune", TINY_JOB, "--vary", f"olap.detection.timeout=1s..100s:{5 * size}",
                         "--vary", "olap.restart.delay=1s..50s:5", "--runs", 20, command="tune")

    def report(size):
        folder = tempfile.mkdtemp(dir=bench.folder)
        bench.run("report", TINY_JOB, "--runs", 200 * size, "--out", folder)
        return bench.command("report", folder)

    def explain(size):
        storm = {**shapes.fault_storm(size), "strategies": SMALL_JOB["strategies"]}
        return bench.command("explain", bench.scenario("explain", storm))

    def import_log(size):
        return bench.command("import", bench.write("events.jsonl", event_log(20_000 * size)))

    def fit(size):
        return bench.command("fit", bench.write("failures.csv", failure_log(10_000 * size)))

    cases = {
        "`sweep`: 100 runs of a 20-node, 320-task job, each with its baseline": sweep,
        "`tune`: 25 settings": tune,
        "`report`: 200 runs": report,
        "`explain`: 30 jobs and 90 faults": explain,
        "`import`: a Spark log of 20,000 tasks": import_log,
        "`fit`: 10,000 outages": fit,
    }
    table("Command", "CPU", "At ten times that", "Growth", "Memory then")
    for name in filter(bench.wants, cases):
        usual, large = cases[name](1), cases[name](10)
        row(name, seconds(usual), seconds(large), f"{large.cpu / usual.cpu:.1f}x", memory(large))
    for words in (["check", bench.scenario("check", SMALL_JOB)], ["params"], ["--help"]):
        if bench.wants(words[0]):
            row(f"`{words[0]}`", seconds(bench.command(*words)), "", "", "")
