"""Runs the cases on Hadoop, and describes them to the simulator."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ...driver import Advice, Case, Driver, Fault, Json, Observation, Outcome
from ...injection import FaultInjector
from ...process import LabError, wait_until
from ...testbed import MASTER, Testbed
from .cases import CASES, EXPIRY_KEY, HDFS_SETTINGS, JOB_SETTINGS, WARM_UP_JOB, YARN_SETTINGS, Phase, YarnCase
from .cluster import RESOURCE_MANAGER_LOG, Cluster
from .installation import HADOOP_VERSION, Installation
from .logs import JobLogs, find_log_times, read_trace
from .scenario import build_scenario

JOB_TIMEOUT_S = 400


def get_yarn_case(case: Case) -> YarnCase:
    return CASES[CASES.index(case)]


class YarnDriver(Driver):
    name = "yarn"
    installation_name = "hadoop"
    release = f"Hadoop {HADOOP_VERSION}"
    worker_count = 4  # a pipeline of three replicas needs a fourth node to recover
    worker_rate_mbit = 20
    cases = CASES
    advice = Advice("crash-shuffle", ("--vary", f"{EXPIRY_KEY}=6s,18s,60s", "--runs", "30"))

    def install(self, directory: Path) -> None:
        Installation(directory).install_packages()

    def _configure_cluster(self, cluster: Cluster, case: YarnCase, snippet: str | None) -> None:
        job_settings = {**JOB_SETTINGS, **case.settings}
        job_settings["mapreduce.reduce.memory.mb"] = job_settings["mapreduce.map.memory.mb"]
        job_settings |= {f"lab.{name}": value for name, value in asdict(case.job).items()}
        settings = {"hdfs-site.xml": HDFS_SETTINGS, "yarn-site.xml": YARN_SETTINGS, "mapred-site.xml": job_settings}
        cluster.write_configuration(settings, {"yarn-site.xml": snippet or ""})

    def _warm_up_cluster(self, cluster: Cluster, snippet: str | None) -> None:
        """Starts the daemons that are not running, and runs a small job if all of YARN's are new."""
        self._configure_cluster(cluster, YarnCase("warm-up", "", job=WARM_UP_JOB), snippet)
        if cluster.ensure_daemons():
            cluster.start_client()
            application_id = cluster.submit_job()
            has_succeeded, _, _ = cluster.wait_for_job(JOB_TIMEOUT_S)
            if not has_succeeded:
                raise LabError(f"the warm-up job {application_id} failed")

    def prepare_run(self, testbed: Testbed, case: Case, snippet: str | None) -> None:
        cluster = Cluster(testbed)
        self._warm_up_cluster(cluster, snippet)
        if not cluster.installation.has_archives():
            cluster.create_archives()
        self._configure_cluster(cluster, get_yarn_case(case), snippet)
        cluster.start_client()

    def _find_phase_start(self, cluster: Cluster, case: YarnCase, phase: Phase) -> float | None:
        task_count = case.job.map_count if phase == Phase.MAP else case.job.reduce_count
        events = read_trace(cluster.trace_file, phase)[task_count // 2 :]
        return events[0].unix_s if events else None

    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        case = get_yarn_case(case)
        cluster = Cluster(testbed)
        details: Json = {}

        def erase_disk(fault: Fault) -> None:
            details["erased_map_outputs"] = cluster.erase_disk(fault.host)

        log_offset = len(testbed.read_log(RESOURCE_MANAGER_LOG))
        application_id = cluster.submit_job()
        phase_unix_s = wait_until(lambda: self._find_phase_start(cluster, case, case.phase), case.phase, JOB_TIMEOUT_S)
        is_master_fault = any(fault.host == MASTER for fault in case.faults)
        process_pattern = "MRAppMaster" if is_master_fault else "NodeManager|YarnChild"
        with FaultInjector(testbed, case.faults, phase_unix_s, process_pattern, inject_other=erase_disk):
            has_succeeded, start_unix_s, end_unix_s = cluster.wait_for_job(JOB_TIMEOUT_S)
        logs = JobLogs(testbed.directory, application_id)
        details |= logs.count_events()
        attempt_count = details["map_attempts"] + details["reduce_attempts"]
        has_retries = attempt_count > case.job.map_count + case.job.reduce_count
        if has_retries != bool(case.faults):
            raise LabError(f"{case.name}: expected retries if and only if there is a fault, got {details}")
        if case.faults:
            details["fault_s"] = round(phase_unix_s + case.faults[0].at_s - start_unix_s, 1)
            expiries = find_log_times(testbed.read_log(RESOURCE_MANAGER_LOG, log_offset), r"Expired:(r0n\d)")
            details["node_expiry_s"] = {host: round(unix_s - start_unix_s, 1) for host, unix_s in expiries.items()}
        else:
            details["overheads_s"] = logs.measure_overheads(
                cluster.trace_file, start_unix_s, end_unix_s, case.job.map_s
            )
            phase_starts = {phase: self._find_phase_start(cluster, case, phase) or 0 for phase in Phase}
            details["phase_start_s"] = {phase: round(time - start_unix_s, 2) for phase, time in phase_starts.items()}
        outcome = Outcome.SUCCEEDED if has_succeeded else Outcome.FAILED
        return Observation(outcome, round(end_unix_s - start_unix_s, 2), details)

    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        return build_scenario(get_yarn_case(case), clean_runs, self.worker_count, self.get_payload_rate())
