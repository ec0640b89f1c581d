"""Spark on a standalone cluster: one long-running application, which runs a two-stage shuffle job on request."""

import math
import re
import signal
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...driver import Advice, Case, Driver, Fault, Json, Observation, Outcome
from ...injection import FaultInjector
from ...packages import build_jar, install_maven_dependencies
from ...process import LabError
from ...testbed import Testbed
from .cluster import EXECUTOR_PATTERN, MODELLED_SETTINGS, SLOTS_PER_WORKER, STARTUP_TIMEOUT_S, VICTIM, Cluster, Job

JOB_DIRECTORY = Path(__file__).resolve().parents[3] / "jobs/spark"
JOB_TIMEOUT_S = 400


def get_job(case: Case) -> Job:
    return replace(Job(), is_blocking="streaming" not in case.name)


def summarize_events(log: str, job: Job, start_ms: int) -> Json:
    details: Json = {"failed_tasks": {}, "executor_removals": []}
    overheads_ms = []
    shuffle_bytes = 0
    for task_type, reason, *numbers in re.findall(r"^TASK (\w+) (\w+) (\d+) (\d+) (\d+) (\d+)$", log, re.MULTILINE):
        launch_ms, finish_ms, fetch_wait_ms, written_bytes = map(int, numbers)
        if reason == "Success":
            sleep_ms = job.reduce_ms if task_type == "ResultTask" else job.map_ms
            overheads_ms.append(finish_ms - launch_ms - fetch_wait_ms - sleep_ms)
            shuffle_bytes += written_bytes
            continue
        details["failed_tasks"][reason] = details["failed_tasks"].get(reason, 0) + 1
        if reason == "FetchFailed":
            details.setdefault("first_fetch_failure_s", round((finish_ms - start_ms) / 1000, 1))
    for time_ms, reason in re.findall(r"^EXECUTOR_REMOVED \d+ (\d+) (.*)", log, re.MULTILINE):
        details["executor_removals"].append({"at_s": round((int(time_ms) - start_ms) / 1000, 1), "reason": reason[:50]})
    task_overhead_s = round(statistics.fmean(overheads_ms or [0]) / 1000, 3)
    return details | {"task_overhead_s": task_overhead_s, "shuffle_bytes": shuffle_bytes}


class SparkDriver(Driver):
    name = "spark"
    installation_name = "spark"
    release = "4.2.0"
    cases = (
        Case("clean", "no fault; a reduce reads all its input and then computes"),
        Case("clean-streaming", "no fault; a reduce computes while it reads"),
        Case("crash-map", "silent crash in the map stage", (Fault("crash", VICTIM, 10),)),
        Case("crash-reduce", "silent crash during the first fetches", (Fault("crash", VICTIM, 23),)),
        Case(
            "crash-streaming-reduce",
            "silent crash in a streaming reduce stage, with dynamic ARP",
            (Fault("crash", VICTIM, 28),),
            has_static_arp=False,
        ),
        Case("kill-executor", "an executor is killed in the reduce stage and replaced", (Fault("kill", VICTIM, 30),)),
        Case(
            "pause",
            "a worker and its executor are suspended for 40 s in the reduce stage",
            (Fault("hang", VICTIM, 30, 40),),
        ),
        Case(
            "decommission",
            "a notice in the map stage, 45 s before the host crashes",
            (Fault("notice", VICTIM, 10), Fault("crash", VICTIM, 55)),
        ),
    )
    advice = Advice("crash-reduce", ("--vary", "spark.network.timeout=8s,12s,30s"))

    def __init__(self) -> None:
        self._cluster: Cluster | None = None
        self._restart_details: Json = {}

    def _get_cluster(self, testbed: Testbed) -> Cluster:
        self._cluster = self._cluster or Cluster(testbed)
        return self._cluster

    def install(self, directory: Path) -> None:
        install_maven_dependencies(JOB_DIRECTORY / "pom.xml", directory / "jars")
        job_jar, class_archive = directory / "job.jar", directory / "classes.jsa"
        build_jar(JOB_DIRECTORY, sorted((directory / "jars").glob("*.jar")), job_jar)
        if class_archive.exists() and class_archive.stat().st_mtime < job_jar.stat().st_mtime:
            class_archive.unlink()

    def prepare_run(self, testbed: Testbed, case: Case, snippet: str | None) -> None:
        cluster = self._get_cluster(testbed)
        cluster.start_processes(snippet)
        is_calibration = case == self.cases[0]
        self._restart_details = {"executor_restart_s": cluster.measure_executor_restart()} if is_calibration else {}

    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        def send_notice(fault: Fault) -> None:
            testbed.send_signal([testbed.get_process_id(fault.host)], signal.SIGPWR)

        cluster, job = self._get_cluster(testbed), get_job(case)
        cluster.faulted_hosts = {fault.host for fault in case.faults if fault.kind != "kill"}
        offset = cluster.submit_job(job)
        start_ms = int(testbed.wait_for_log("driver", r"^JOB_STARTED (\d+)\n", STARTUP_TIMEOUT_S, offset)[1])
        is_pause = any(fault.kind == "hang" for fault in case.faults)
        process_pattern = "org.apache.spark" if is_pause else EXECUTOR_PATTERN
        with FaultInjector(testbed, case.faults, start_ms / 1000, process_pattern, inject_other=send_notice):
            outcome, elapsed_ms = testbed.wait_for_log(
                "driver", r"^JOB_ENDED (\w+) (\d+)\n", JOB_TIMEOUT_S, offset
            ).groups()
        if outcome not in Outcome:
            raise LabError(f"{case.name}: the job's checksum is {outcome}")
        details = summarize_events(testbed.read_log("driver", offset), job, start_ms) | self._restart_details
        details["network_timeout_s"] = int(testbed.wait_for_log("driver", r"^NETWORK_TIMEOUT (\d+)", 1)[1])
        removal_s = min((removal["at_s"] for removal in details["executor_removals"]), default=math.inf)
        fault_s = min((fault.at_s for fault in case.faults), default=math.inf)
        if removal_s < fault_s or math.isinf(removal_s) != math.isinf(fault_s):
            raise LabError(f"{case.name}: expected an executor's removal after the fault and only then, got {details}")
        return Observation(Outcome(outcome), int(elapsed_ms) / 1000, details)

    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        def calibrate_value(name: str, default: float) -> float:
            values: list[float] = [run.details[name] for run in clean_runs if name in run.details]
            return statistics.median(values or [default])

        job = get_job(case)
        shuffle_bytes = calibrate_value("shuffle_bytes", job.map_count * job.records_per_map * job.record_bytes)
        config = {**MODELLED_SETTINGS, "spark.version": self.release}
        if clean_runs:  # the task overhead includes that of the stage
            task_overhead_s = max(0, calibrate_value("task_overhead_s", 0))
            config |= {"spark.task.overhead": f"{task_overhead_s:.3f}s", "spark.stage.overhead": "0s"}
        match case.faults:
            case (Fault(kind="notice") as notice, crash):
                faults = [crash.to_scenario() | {"kind": "preempt", "notice": f"{crash.at_s - notice.at_s}s"}]
            case (Fault(kind="kill") as kill,):  # the worker replaces the executor immediately
                faults = [replace(kill, duration_s=0).to_scenario(calibrate_value("executor_restart_s", 5))]
            case _:
                faults = [fault.to_scenario() for fault in case.faults]
        map_stage = {"name": "map", "tasks": job.map_count, "task_time": f"{job.map_ms}ms"}
        reduce_stage = {"name": "reduce", "tasks": job.reduce_count, "task_time": f"{job.reduce_ms}ms"}
        return {
            "cluster": {
                "nodes_per_rack": self.worker_count,
                "node": {"cores": SLOTS_PER_WORKER, "nic": self.get_payload_rate()},
                "unreachable_host": "drop" if case.has_static_arp else "no-route",
            },
            "workload": {
                "stages": [
                    map_stage | {"output": f"{shuffle_bytes:.0f}B"},
                    reduce_stage | {"from": ["map"], "blocking": job.is_blocking},
                ]
            },
            "faults": faults,
            "strategies": {"spark": {"engine": "spark", "config": config}},
        }


DRIVERS = (SparkDriver(),)
