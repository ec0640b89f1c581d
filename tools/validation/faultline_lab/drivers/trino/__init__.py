"""Trino with retry-policy QUERY and TASK."""

import json
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from ...driver import Case, Driver, Fault, Json, Observation, Outcome, Settings
from ...injection import FaultInjector
from ...process import LabError
from ...testbed import MASTER, Testbed
from .client import COORDINATOR_URI, ROW_BYTES, PacedQuery, request_json
from .cluster import HEAP, MAIN_CLASS, RELEASE, TrinoCluster, install_trino

SLOTS_PER_WORKER = 2
TARGET = "r0n1"
ROOT_STAGE, SCAN_STAGE = 0, 2


@dataclass(frozen=True)
class TaskAttempt:
    """Times are from the query's submission. A task on a lost worker may have no start or end."""

    stage: int
    is_retry: bool
    created_s: float
    started_s: float | None
    ended_s: float | None


def list_attempts(query: Json, start_unix_s: float) -> list[TaskAttempt]:
    def parse_attempt(task: Json) -> TaskAttempt:
        _, stage, _, attempt = task["taskStatus"]["taskId"].split(".")
        texts = (task["stats"].get(name) for name in ("createTime", "firstStartTime", "endTime"))
        created_s, started_s, ended_s = (
            datetime.fromisoformat(text).timestamp() - start_unix_s if text else None for text in texts
        )
        return TaskAttempt(int(stage), attempt != "0", created_s or 0, started_s, ended_s)

    return [parse_attempt(task) for stage in query["stages"]["stages"] for task in stage["tasks"]]


def measure_overhead(attempts: Sequence[TaskAttempt], completion_s: float, retries_tasks: bool) -> float:
    """Returns the time to start and stop tasks, from a run without faults."""
    if retries_tasks:  # the root task only adds six numbers
        return max((task.ended_s or 0) - task.created_s for task in attempts if task.stage == ROOT_STAGE)
    start_s = max(task.started_s or 0 for task in attempts if task.stage == SCAN_STAGE)
    end_s = max(task.ended_s or 0 for task in attempts if task.stage == SCAN_STAGE)
    return start_s - min(task.created_s for task in attempts) + max(0, completion_s - end_s)


class TrinoDriver(Driver):
    installation_name = "trino"
    release = RELEASE
    worker_rate_mbit = 10
    query: PacedQuery
    partition_count: int
    settings: ClassVar[Settings]  # for the servers and the scenario
    server_settings: ClassVar[Settings]  # for the servers only: they make the plan match the scenario's workload

    @property
    def retries_tasks(self) -> bool:
        return self.settings["retry-policy"] == "TASK"

    def install(self, directory: Path) -> None:
        install_trino(directory)

    def prepare_run(self, testbed: Testbed, case: Case, snippet: str | None) -> None:
        TrinoCluster(testbed, {**self.server_settings, **self.settings, **case.settings}).start_and_warm_up()

    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        sent_bytes = sum(testbed.count_sent_bytes().values())
        log_offset = len(testbed.read_log(MASTER))
        start_unix_s = time.time()
        with FaultInjector(testbed, case.faults, start_unix_s, MAIN_CLASS):
            query_id = self.query.execute_and_verify(timeout_s=400)
            completion_s = time.time() - start_unix_s
        query = request_json(f"{COORDINATOR_URI}/v1/query/{query_id}")
        (testbed.directory / f"{case.name}.json").write_text(json.dumps(query))
        attempts = list_attempts(query, start_unix_s)
        retry_times_s = [attempt.created_s for attempt in attempts if attempt.is_retry]
        failed_request_count = testbed.read_log(MASTER, log_offset).count("Error getting task status")
        details: Json = {
            "sent_mb": round((sum(testbed.count_sent_bytes().values()) - sent_bytes) / 1e6, 1),
            "failed_requests": failed_request_count,
            "retried_tasks": len(retry_times_s),
        }
        if retry_times_s:
            details["first_retry_s"] = round(min(retry_times_s), 1)
        if case.faults and not failed_request_count:
            raise LabError(f"{case.name}: no status request failed, so the fault had no effect")
        if not case.faults:
            if retry_times_s:
                raise LabError(f"{case.name}: {len(retry_times_s)} tasks were retried without a fault")
            overhead_s = measure_overhead(attempts, completion_s, self.retries_tasks)
            details["planning_s"] = round(min(attempt.created_s for attempt in attempts), 3)
            details["overhead_s"] = round(overhead_s, 3)
        return Observation(Outcome.SUCCEEDED, round(completion_s, 2), details)

    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        config = {"trino.version": RELEASE, **self.settings, **case.settings}
        overhead_key = "trino.task.overhead" if self.retries_tasks else "trino.deploy.overhead"
        if clean_runs:
            for key, name in (("trino.planning.overhead", "planning_s"), (overhead_key, "overhead_s")):
                config[key] = f"{statistics.median(run.details[name] for run in clean_runs):.3f}s"
        if self.retries_tasks:
            config["trino.worker.heap"] = HEAP
            config["trino.exchange.copy.overhead"] = "0s"  # the tasks sleep, so copying does not delay them
        query = self.query
        scan = {
            "tasks": query.split_count,
            "task_time": f"{query.split_s}s",
            "output": f"{query.row_count * ROW_BYTES}B",
        }
        return {
            "cluster": {
                "nodes_per_rack": self.worker_count,
                "node": {"cores": SLOTS_PER_WORKER, "nic": self.get_payload_rate()},
                "storage": {"kind": "external", "bandwidth": self.get_payload_rate(self.master_rate_mbit)},
                "unreachable_host": "drop" if case.has_static_arp else "no-route",
            },
            "workload": {
                "stages": [
                    {"name": "scan", **scan},
                    {
                        "name": "number",
                        "from": ["scan"],
                        "tasks": self.partition_count,
                        "task_time": "0s",
                        "output": "1kB",
                    },
                    {"name": "sum", "from": ["number"], "tasks": 1, "task_time": "0s", "sink": "client"},
                ]
            },
            "faults": [fault.to_scenario() for fault in case.faults],
            "strategies": {"trino": {"engine": "trino", "config": config}},
        }


class QueryRetryDriver(TrinoDriver):
    name = "trino-query"
    query = PacedQuery(split_count=36, pages_per_split=16, page_ms=200)
    partition_count = 6
    settings: ClassVar[Settings] = {
        "retry-policy": "QUERY",
        "query.remote-task.max-error-duration": "15s",
        "exchange.max-error-duration": "15s",
        "task.max-drivers-per-task": SLOTS_PER_WORKER,
    }
    server_settings: ClassVar[Settings] = {}
    cases = (
        Case("clean", "no fault"),
        Case("kill", "a worker is killed", (Fault("kill", TARGET, 20),)),
        Case("crash", "a host vanishes", (Fault("crash", TARGET, 12),)),
        Case("short-pause", "a worker pauses for less than the timeout", (Fault("hang", TARGET, 12, 22),)),
        Case("long-pause", "a worker resumes after the retry has begun", (Fault("hang", TARGET, 8, 50),)),
        Case(
            "partition", "a host is cut off, with dynamic ARP", (Fault("partition", TARGET, 16),), has_static_arp=False
        ),
    )


class TaskRetryDriver(TrinoDriver):
    name = "trino-task"
    query = PacedQuery(split_count=18, pages_per_split=12, page_ms=400)
    partition_count = 6
    settings: ClassVar[Settings] = {
        "retry-policy": "TASK",
        "query.remote-task.max-error-duration": "12s",
        "scheduler.http-client.request-timeout": "8s",
        "retry-initial-delay": "5s",
        "fault-tolerant-execution-max-task-split-count": 1,
    }
    server_settings: ClassVar[Settings] = {
        "fault-tolerant-execution-min-partition-count": partition_count,
        "fault-tolerant-execution-max-partition-count": partition_count,
        "fault-tolerant-execution-min-partition-count-for-write": partition_count,
        "fault-tolerant-execution-hash-distribution-compute-task-target-size": "1kB",
    }
    cases = (
        Case("clean", "no fault"),
        Case("kill-scan", "a worker is killed during the scan", (Fault("kill", TARGET, 14),)),
        Case("crash-read", "a host vanishes while it reads the spooled exchange", (Fault("crash", TARGET, 40),)),
        Case("short-pause", "a worker pauses for less than the timeout", (Fault("hang", TARGET, 14, 14),)),
        Case("long-pause", "a worker resumes after its tasks have failed", (Fault("hang", TARGET, 3, 32),)),
        Case(
            "partition", "a host is cut off, with dynamic ARP", (Fault("partition", TARGET, 25),), has_static_arp=False
        ),
    )


DRIVERS = (QueryRetryDriver(), TaskRetryDriver())
