"""A keyed count with 40 MB of state, whose metric is the maximum lag."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from ...driver import Advice, Case, Fault, Json, Observation, Outcome, Settings
from ...injection import FaultInjector
from ...process import LabError, sleep_until, wait_until
from ...testbed import MASTER, Testbed
from .job_log import JobLog, LogTail
from .session import JOB_END, JOB_TIMEOUT_S, TASK_MANAGER_CLASS, SessionDriver, compute_median_detail, request_json

PARALLELISM = 2
RECORD_TIME_S = 0.04  # a capacity of 50 records/s
RECORD_BYTES = 8000
STATE_BYTES = 40_000_000
KEY_COUNT = 24
INITIAL_RECORD_COUNT = KEY_COUNT * PARALLELISM  # they precede time 0, and create the state of every key
COMPLETED_CHECKPOINT = r"Completed checkpoint \d+ for job \w+ \(\d{6,} bytes"


@dataclass(frozen=True)
class Load:
    rate: int  # records/s
    duration_s: int

    def list_arrival_times(self) -> list[float]:
        """Indexed by record id."""
        return [-1.0] * INITIAL_RECORD_COUNT + [index / self.rate for index in range(self.rate * self.duration_s)]


HALF_LOAD, OVERLOAD = Load(25, 55), Load(70, 45)


@dataclass(frozen=True)
class StreamCase(Case):
    load: Load = HALF_LOAD
    expects_restart: bool = True


@dataclass(frozen=True)
class ProcessedRecord:
    unix_s: float
    record_id: int
    key: int
    key_count: int
    attempt: int


def read_traces(directory: Path) -> list[ProcessedRecord]:
    """Returns the records of all attempts, in the order in which they were processed."""
    records = []
    for trace in directory.glob("*.trace"):
        attempt = int(trace.stem.split("-")[1])
        for line in trace.read_text().split("\n")[:-1]:
            time_ms, record_id, key, key_count = map(int, line.split())
            records.append(ProcessedRecord(time_ms / 1000, record_id, key, key_count, attempt))
    return sorted(records, key=lambda record: (record.attempt, record.unix_s))


def wait_for_records(directory: Path, record_count: int) -> list[ProcessedRecord]:
    def read_complete_traces() -> list[ProcessedRecord] | None:
        records = read_traces(directory)
        return records if len({record.record_id for record in records}) == record_count else None

    return wait_until(read_complete_traces, f"{record_count} records in the traces in {directory}", JOB_TIMEOUT_S, 1)


def verify_counts(records: Sequence[ProcessedRecord]) -> None:
    """Every record must be in the final state exactly once."""
    expected = dict(Counter({record.record_id: record.key for record in records}.values()))
    actual = {record.key: record.key_count for record in records}
    if actual != expected:
        raise LabError(f"expected the counts {expected} per key, got {actual}")


def summarize_replay(records: Sequence[ProcessedRecord], arrivals_s: Sequence[float], origin_unix_s: float) -> Json:
    replayed = [record for record in records if record.attempt > 0]
    if not replayed:
        return {}
    return {
        "restored_offset_s": round(min(arrivals_s[record.record_id] for record in replayed), 2),
        "resumed_at_s": round(min(record.unix_s for record in replayed) - origin_unix_s, 2),
    }


def summarize_checkpoints(log: JobLog, storage_log: LogTail, origin_unix_s: float) -> Json:
    transfers = [line.split() for line in storage_log.read_text().splitlines()]
    completion_times = log.list_times(COMPLETED_CHECKPOINT)[1:]
    return {
        "checkpoints_completed_at_s": [round(unix_s - origin_unix_s, 1) for unix_s in completion_times],
        "downloaded_bytes": sum(int(fields[4]) for fields in transfers if fields[:1] == ["GET"]),
    }


def measure_deploy_time(log: JobLog) -> float:
    """From the first deployment until all four tasks run."""
    running_unix_s = log.list_task_events("RUNNING")[2 * PARALLELISM - 1].unix_s
    return round(running_unix_s - log.list_task_events("DEPLOYING")[0].unix_s, 3)


class FlinkStreamDriver(SessionDriver):
    """Time 0 is the completion of a checkpoint of all state, as in a scenario.

    With `min-pause` equal to `interval` the next one starts exactly 8 s later, so no case depends on a random phase.
    """

    name = "flink-stream"
    metric = "max_lag_s"
    slots_per_worker = 1
    settings = MappingProxyType({"execution.checkpointing.interval": "8s", "execution.checkpointing.min-pause": "8s"})
    cases = (
        StreamCase("overload", "no fault, at 1.4 times the capacity", load=OVERLOAD, expects_restart=False),
        StreamCase("crash", "a silent crash between checkpoints", (Fault("crash", "r0n0", 29),)),
        StreamCase("kill-in-overload", "a kill under back-pressure", (Fault("kill", "r0n0", 20),), load=OVERLOAD),
        StreamCase(
            "short-pause",
            "a pause of 7 s, below the heartbeat timeout",
            (Fault("hang", "r0n0", 18, 7),),
            expects_restart=False,
        ),
        StreamCase(
            "partition-in-upload",
            "a partition of 20 s during a checkpoint, with dynamic ARP",
            (Fault("partition", "r0n0", 22.5, 20),),
            has_static_arp=False,
        ),
        StreamCase(
            "storage-pause",
            "the checkpoint storage pauses for 20 s, and a checkpoint expires",
            (Fault("hang", "storage", 18, 20),),
            {"execution.checkpointing.timeout": "10s"},
        ),
        StreamCase("task-error", "an exception in one task", (Fault("task-error", "r0n0", 29),)),
    )
    advice = Advice("task-error", ("--vary", "execution.state-recovery.from-local", "--minimize", "max_lag_s"))

    def _submit_stream(self, testbed: Testbed, arrivals_s: Sequence[float], overrides: Settings) -> tuple[str, JobLog]:
        directory = self.create_job_directory(testbed)
        (directory / "arrivals").write_text("".join(f"{round(time_s * 1000)}\n" for time_s in arrivals_s))
        parameters: Settings = {
            "lab.job": "stream",
            "lab.directory": str(directory),
            "lab.key-count": KEY_COUNT,
            "lab.record-bytes": RECORD_BYTES,
            "lab.record-nanos": round(RECORD_TIME_S * 1e9),
            "lab.state-bytes": STATE_BYTES,
            "parallelism.default": PARALLELISM,
        }
        return self.submit_job(testbed, {**parameters, **overrides})

    def run_warmup_job(self, testbed: Testbed) -> None:
        """Includes a restore, so that the spare TaskManager has loaded the classes for one."""
        self.ensure_storage_server(testbed)
        overrides: Settings = {
            "lab.record-nanos": 0,
            "lab.state-bytes": 600_000,
            "parallelism.default": self.worker_count,
            "execution.checkpointing.interval": "500ms",
            "execution.checkpointing.min-pause": "500ms",
            "restart-strategy.fixed-delay.delay": "0s",
        }
        record_count = KEY_COUNT * self.worker_count
        job_id, log = self._submit_stream(testbed, [-1.0] * record_count + [0.0], overrides)
        origin_unix_s = log.wait_for_message(COMPLETED_CHECKPOINT, JOB_TIMEOUT_S)
        (testbed.directory / "job/task-error").touch()
        self._publish_origin(testbed, origin_unix_s)
        wait_for_records(testbed.directory / "job", record_count + 1)
        self._cancel_job(job_id, log)

    def _publish_origin(self, testbed: Testbed, origin_unix_s: float) -> None:
        temporary_file = testbed.directory / "job/origin.tmp"
        temporary_file.write_text(str(round(origin_unix_s * 1000)))
        temporary_file.rename(temporary_file.with_suffix(""))

    def _cancel_job(self, job_id: str, log: JobLog) -> None:
        request_json(f"/jobs/{job_id}", "PATCH")
        log.wait_for_message(JOB_END, JOB_TIMEOUT_S)

    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        assert isinstance(case, StreamCase)
        directory, arrivals_s = testbed.directory / "job", case.load.list_arrival_times()
        storage_log = LogTail(testbed.directory / "storage.log")
        job_id, log = self._submit_stream(testbed, arrivals_s, case.settings)
        origin_unix_s = log.wait_for_message(COMPLETED_CHECKPOINT, JOB_TIMEOUT_S, interval_s=0.1)
        self._publish_origin(testbed, origin_unix_s)
        # Flink chooses the spare, so the scenario's r0n0 is whichever host runs the first count subtask.
        hosts = {"r0n0": next(directory.glob("0-0-*.trace")).stem.split("-")[2], "storage": MASTER}
        with FaultInjector(
            testbed,
            [replace(fault, host=hosts[fault.host]) for fault in case.faults],
            origin_unix_s,
            f"{TASK_MANAGER_CLASS}|storage_server",
            inject_other=lambda fault: (directory / fault.kind).touch(),
        ):
            sleep_until(origin_unix_s + case.load.duration_s)
            records = wait_for_records(directory, len(arrivals_s))
        details = {
            "deploy_s": measure_deploy_time(log),
            **summarize_checkpoints(log, storage_log, origin_unix_s),
            **log.summarize_failures(origin_unix_s),
            **summarize_replay(records, arrivals_s, origin_unix_s),
        }
        self._cancel_job(job_id, log)
        verify_counts(records)
        # As in the simulator, the lag counts replays, and covers the time in which records arrive.
        max_lag_s = max(
            min(record.unix_s - origin_unix_s, case.load.duration_s) - arrivals_s[record.record_id]
            for record in records
            if record.record_id >= INITIAL_RECORD_COUNT
        )
        if case.expects_restart and "resumed_at_s" not in details:
            raise LabError(f"{case.name}: expected a restart, got none")
        return Observation(Outcome.SUCCEEDED, round(max_lag_s, 2), details)

    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        assert isinstance(case, StreamCase)
        source = {"name": "source", "tasks": PARALLELISM, "record_size": f"{RECORD_BYTES}B"}
        count = {"name": "count", "from": ["source"], "tasks": PARALLELISM, "record_time": f"{RECORD_TIME_S}s"}
        stages = [
            source | {"rate": f"{case.load.rate}/s"},
            count | {"selectivity": 0, "state": f"{STATE_BYTES}B", "sink": "flushing"},
        ]
        overheads = {"flink.deploy.overhead": compute_median_detail(clean_runs, "deploy_s")} if clean_runs else {}
        return {
            "cluster": self.describe_cluster(case, spare_count=self.worker_count - PARALLELISM),
            "workload": {"duration": f"{case.load.duration_s}s", "stages": stages},
            "faults": [describe_fault(fault) for fault in case.faults],
            "strategies": self.describe_strategies(case, overheads),
        }


def describe_fault(fault: Fault) -> Json:
    if fault.kind != "task-error":
        return fault.to_scenario()
    duration = f"{1 / HALF_LOAD.rate}s"  # the next record raises the exception
    return {"kind": fault.kind, "stage": "count", "probability": 1, "at": f"{fault.at_s}s", "duration": duration}
