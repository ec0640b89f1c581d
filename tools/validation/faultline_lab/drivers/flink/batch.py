"""A three-stage job with blocking shuffles, whose metric is the completion time."""

from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType

from ...driver import Case, Fault, Json, Observation, Outcome, Settings
from ...injection import FaultInjector
from ...process import LabError
from ...testbed import Testbed
from .job_log import JobLog
from .session import JOB_END, JOB_TIMEOUT_S, TASK_MANAGER_CLASS, SessionDriver, compute_median_detail

STAGES = ("generate", "transform", "aggregate")
TASK_COUNT = 12  # per stage
TASK_TIME_S = 6
RECORD_COUNT = TASK_COUNT**3  # each pair of tasks exchanges the same number
RECORD_BYTES = 100_000


def verify_results(directory: Path) -> None:
    totals = [list(map(int, path.read_text().split())) for path in directory.glob("*.result")]
    actual = [sum(column) for column in zip(*totals, strict=True)]
    expected = [RECORD_COUNT, sum(range(RECORD_COUNT)), RECORD_COUNT * RECORD_BYTES]
    if actual != expected:
        raise LabError(f"expected the record count, id sum and payload bytes {expected}, got {actual}")


def delete_shuffle_files(worker_directory: Path) -> None:
    paths = list(worker_directory.rglob("*.shuffle.*"))
    if not paths:
        raise LabError(f"there is no shuffle file to delete in {worker_directory}")
    for path in paths:
        path.unlink()


def summarize_stages(log: JobLog, origin_unix_s: float) -> Json:
    finished = [log.list_task_events("FINISHED", stage) for stage in STAGES]
    return {
        "stages_finished_at_s": [round(events[-1].unix_s - origin_unix_s, 1) for events in finished if events],
        "deployed_task_counts": [len(log.list_task_events("DEPLOYING", stage)) for stage in STAGES],
        "finished_task_counts": [len(events) for events in finished],
    }


class FlinkBatchDriver(SessionDriver):
    """Time 0 is when the dispatcher receives the job. Without a fault each stage runs in two waves."""

    name = "flink-batch"
    slots_per_worker = 2
    settings = MappingProxyType({"execution.runtime-mode": "BATCH"})
    cases = (
        Case("clean", "no fault"),
        Case("crash-first-wave", "a silent crash that loses only running tasks", (Fault("crash", "r0n0", 4),)),
        Case("crash-generate", "a silent crash that loses results before they are read", (Fault("crash", "r0n0", 11),)),
        Case(
            "crash-generate-no-route",
            "the same with dynamic ARP",
            (Fault("crash", "r0n0", 11),),
            has_static_arp=False,
        ),
        Case("kill-transform", "a kill while results are read", (Fault("kill", "r0n0", 17),)),
        Case("short-pause", "a pause of 7 s, below the heartbeat timeout", (Fault("hang", "r0n0", 17, 7),)),
        Case("disk", "one TaskManager's shuffle files are deleted", (Fault("disk", "r0n0", 11),)),
        # At 34 s no task is reading. One that is would wait about 15 min for its TCP connection to time out.
        Case("partition-aggregate", "a partition that loses results of two stages", (Fault("partition", "r0n0", 34),)),
    )

    def _submit_batch(self, testbed: Testbed, overrides: Settings) -> JobLog:
        parameters: Settings = {
            "lab.job": "batch",
            "lab.directory": str(self.create_job_directory(testbed)),
            "lab.record-count": RECORD_COUNT,
            "lab.record-bytes": RECORD_BYTES,
            "lab.record-nanos": round(TASK_TIME_S * 1e9 * TASK_COUNT / RECORD_COUNT),
            "parallelism.default": TASK_COUNT,
        }
        return self.submit_job(testbed, {**parameters, **overrides})[1]

    def _count_slots(self) -> int:
        return self.worker_count * self.slots_per_worker

    def run_warmup_job(self, testbed: Testbed) -> None:
        slot_count = self._count_slots()
        overrides = {"parallelism.default": slot_count, "lab.record-count": slot_count**3}
        log = self._submit_batch(testbed, overrides | {"lab.record-bytes": 10_000, "lab.record-nanos": 10_000_000})
        log.wait_for_message(JOB_END, JOB_TIMEOUT_S)

    def _measure_overheads(self, log: JobLog, origin_unix_s: float) -> Json:
        """The first stage reads nothing, so whatever exceeds its sleep is overhead."""
        start_unix_s = log.list_task_events("DEPLOYING")[0].unix_s
        stage_time_s = log.list_task_events("FINISHED", STAGES[0])[-1].unix_s - start_unix_s
        return {
            "startup_s": round(start_unix_s - origin_unix_s, 3),
            "deploy_s": round(max(0, stage_time_s * self._count_slots() / TASK_COUNT - TASK_TIME_S), 3),
        }

    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        log = self._submit_batch(testbed, case.settings)
        origin_unix_s = log.wait_for_message(r"Received \w+ submission", JOB_TIMEOUT_S)
        with FaultInjector(
            testbed,
            case.faults,
            origin_unix_s,
            TASK_MANAGER_CLASS,
            inject_other=lambda fault: delete_shuffle_files(testbed.directory / fault.host),
        ):
            completion_s = round(log.wait_for_message(JOB_END, JOB_TIMEOUT_S, interval_s=1) - origin_unix_s, 2)
        if any(fault.kind == "partition" for fault in case.faults):
            # TCP's back-off delays the new registration, which would otherwise hold the lab's start-up lock.
            testbed.repair_hosts(case.has_static_arp)
            self.wait_for_idle_cluster()
        details = summarize_stages(log, origin_unix_s) | log.summarize_failures(origin_unix_s)
        if not log.list_times(r"Job \w+ \(\w+\) switched from state \w+ to FINISHED"):
            return Observation(Outcome.FAILED, completion_s, details)
        verify_results(testbed.directory / "job")
        if not case.faults:
            details |= self._measure_overheads(log, origin_unix_s)
        elif "restarts_at_s" not in details and any(fault.kind != "hang" for fault in case.faults):
            raise LabError(f"{case.name}: expected a restart, got none")
        return Observation(Outcome.SUCCEEDED, completion_s, details)

    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        tasks = {"tasks": TASK_COUNT, "task_time": f"{TASK_TIME_S}s"}
        output = {"output": f"{RECORD_COUNT * RECORD_BYTES}B"}
        stages = [
            {"name": "generate", **tasks, **output},
            {"name": "transform", "from": ["generate"], **tasks, **output},
            {"name": "aggregate", "from": ["transform"], "blocking": True, **tasks},
        ]
        names = ("startup", "deploy") if clean_runs else ()
        overheads = {f"flink.{name}.overhead": compute_median_detail(clean_runs, f"{name}_s") for name in names}
        return {
            "cluster": self.describe_cluster(case),
            "workload": {"stages": stages},
            "faults": [fault.to_scenario() for fault in case.faults],
            "strategies": self.describe_strategies(case, overheads),
        }
