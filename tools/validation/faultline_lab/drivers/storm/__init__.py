"""Apache Storm with a reliable spout and a paced bolt. The metric is the maximum lag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

from ...driver import Case, Driver, Fault, Json, Observation, Outcome
from ...injection import FaultInjector
from ...packages import build_jar, install_maven_dependencies
from ...process import LabError, wait_until
from ...testbed import Testbed
from .broker import REQUEST, Workload
from .cluster import (
    COMMIT_PERIOD_MS,
    JOB_DIRECTORY,
    RECORD_TIME_MS,
    SETTINGS,
    TASK_COUNT,
    TCP_RETRY_COUNT,
    WORKER_PATTERN,
    Cluster,
)

DRAIN_TIMEOUT_S = 180
SMALL_RECORDS = Workload(partition_rate=15, record_bytes=10_000, duration_s=55)


@dataclass(frozen=True)
class StormCase(Case):
    workload: Workload = SMALL_RECORDS


def get_workload(case: Case) -> Workload:
    return case.workload if isinstance(case, StormCase) else SMALL_RECORDS


class StormDriver(Driver):
    name = "storm"
    installation_name = "storm"
    release = "Apache Storm 3.2.0"
    metric = "max_lag_s"
    worker_count = TASK_COUNT + 1
    cases = (
        StormCase("clean", "no fault; records arrive at twice the links' rate", workload=Workload(72, 80_000, 25)),
        Case("crash", "a host vanishes", (Fault("crash", "r0n1", 8),)),
        StormCase(
            "crash-full-buffer",
            "a host vanishes, and large tuples fill the connections to it",
            (Fault("crash", "r0n1", 4),),
            workload=Workload(8, 100_000, 70),
        ),
        Case("reboot", "a host is down for 10 s, with dynamic ARP", (Fault("crash", "r0n1", 6, 10),), {}, False),
        Case("kill", "a worker and its supervisor are killed", (Fault("kill", "r0n1", 8),)),
        Case("short-pause", "a worker is stopped for 20 s", (Fault("hang", "r0n1", 8, 20),)),
        Case("long-pause", "a worker is stopped until its supervisor kills it", (Fault("hang", "r0n1", 4),)),
        Case("partition", "a host is partitioned for 9 s", (Fault("partition", "r0n1", 8, 9),)),
    )
    _cluster: Cluster | None = None
    _launch_s: float | None = None

    def install(self, directory: Path) -> None:
        install_maven_dependencies(JOB_DIRECTORY / "pom.xml", directory / "lib-common")
        build_jar(JOB_DIRECTORY, (directory / "lib-common").glob("*.jar"), directory / "job.jar")

    def _get_cluster(self, testbed: Testbed) -> Cluster:
        self._cluster = self._cluster or Cluster(testbed)
        return self._cluster

    def prepare_run(self, testbed: Testbed, case: Case, snippet: str | None) -> None:
        cluster = self._get_cluster(testbed)
        cluster.ensure_topology()
        self._launch_s = None if case.faults else cluster.measure_launch_time()
        cluster.wait_for_launch_grace_period()

    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        cluster = self._get_cluster(testbed)
        broker, workload = cluster.broker, get_workload(case)
        # Earlier runs have moved workers, so a scenario's node is the host with the same index among theirs.
        hosts = dict(zip(testbed.workers, cluster.list_worker_hosts(), strict=False))
        faults = [replace(fault, host=hosts[fault.host]) for fault in case.faults]
        pattern = WORKER_PATTERN if any(fault.kind == "hang" for fault in faults) else r"org\.apache\.storm"
        opening_count = len(broker.openings)
        segment = broker.append_segment(workload)
        start_unix_s = segment.start_unix_s
        with FaultInjector(testbed, faults, start_unix_s, pattern, lambda fault: cluster.start_supervisor(fault.host)):
            wait_until(broker.is_fully_committed, "the last offsets' commit", workload.duration_s + DRAIN_TIMEOUT_S)
        record_count = TASK_COUNT * workload.record_count
        if segment.count_distinct_writes() != record_count:
            raise LabError(f"the sink received {segment.count_distinct_writes()} of {record_count} records")
        lag_s = round(segment.compute_max_lag(), 2)
        faulty_addresses = {testbed.get_address(fault.host) for fault in faults}
        details: Json = {
            "duplicate_records": len(segment.writes) - record_count,
            "new_spouts": [
                {"at_s": round(unix_s - start_unix_s, 2), "has_moved": address not in faulty_addresses}
                for _, address, unix_s in broker.openings[opening_count:]
            ],
        }
        if self._launch_s:
            details["launch_s"] = self._launch_s
        if any(lag_s < (fault.duration_s or float(SETTINGS["nimbus.task.timeout.secs"])) - 1 for fault in faults):
            raise LabError(f"the maximum lag of {lag_s} s is shorter than the fault: {details}")
        return Observation(Outcome.SUCCEEDED, lag_s, details)

    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        workload = get_workload(case)
        config = {
            **SETTINGS,
            "supervisor.slots.ports": "6700",
            "storm.kafka.offset.commit.period.ms": COMMIT_PERIOD_MS,
            "net.ipv4.tcp_retries2": TCP_RETRY_COUNT,
        }
        if clean_runs:
            config["storm.worker.launch.overhead"] = f"{mean(run.details['launch_s'] for run in clean_runs):.2f}s"
        source = {"rate": f"{TASK_COUNT * workload.partition_rate}/s", "record_size": f"{workload.record_bytes}B"}
        sink = {"record_time": f"{RECORD_TIME_MS}ms", "record_size": f"{REQUEST.size}B", "sink": "flushing"}
        return {
            "cluster": {
                "nodes_per_rack": TASK_COUNT,
                "spares": self.worker_count - TASK_COUNT,
                "node": {"cores": 2, "nic": self.get_payload_rate()},
                "unreachable_host": "drop" if case.has_static_arp else "no-route",
            },
            "workload": {
                "duration": f"{workload.duration_s}s",
                "stages": [
                    {"name": "source", "tasks": TASK_COUNT, **source},
                    {"name": "sink", "from": ["source"], "tasks": TASK_COUNT, **sink},
                ],
            },
            "faults": [fault.to_scenario() for fault in case.faults],
            "strategies": {"storm": {"engine": "storm", "config": config}},
        }


DRIVERS = (StormDriver(),)
