"""Open MPI over TCP, with application-level checkpoints and a launcher that restarts the job."""

import re
import signal
import socket
import socketserver
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean

from ..driver import Case, Driver, Fault, Json, Observation, Outcome
from ..injection import FaultInjector
from ..packages import install_conda_packages
from ..process import LabError, run_command, sleep_until, wait_until
from ..testbed import MASTER, Testbed

VERSION = "5.0.11"
JOB_DIRECTORY = Path(__file__).resolve().parents[2] / "jobs/mpi"

RANK_COUNT = 4
STEP_COUNT = 54
STEP_TIME_S = 0.4
COLLECTIVE_BYTES = 2**20
STATE_BYTES = 12 * 2**20  # per rank
CHECKPOINT_STEP_COUNT = 15

# Open MPI detects a silent host by TCP keepalives between mpirun and its daemons. It never detects a stopped rank.
KEEPALIVE_INTERVAL_S = 1
KEEPALIVE_PROBE_COUNT = 9
# These belong to the lab's launcher.
WATCHDOG_TIMEOUT_S = 15  # without output from rank 0
RESTART_DELAY_S = 3
HEALTH_CHECK_TIMEOUT_S = 1
MAX_ATTEMPTS = 2

STORE_PORT = 7000
CLOSED_PORT = 7001
PRTE_PARAMETERS = {
    "plm": "ssh",
    "plm_ssh_agent": JOB_DIRECTORY / "launch-agent",
    "plm_ssh_no_tree_spawn": 1,
    "oob_tcp_keepalive_time": KEEPALIVE_INTERVAL_S,
    "oob_tcp_keepalive_intvl": KEEPALIVE_INTERVAL_S,
    "oob_tcp_keepalive_probes": KEEPALIVE_PROBE_COUNT,
}
MPI_PARAMETERS = {
    "pml": "ob1",
    "btl": "tcp,self",
    "btl_tcp_if_include": "eth0",
    "mpi_yield_when_idle": 1,
    "mpi_event_tick_rate": 1,
    "threads_pthreads_yield_strategy": "nanosleep",
    "threads_pthreads_nanosleep_time": 2_000_000,
}


class CheckpointStore(socketserver.ThreadingTCPServer):
    """Keeps each rank's state by step. A request is the line `put STEP RANK` or `get STEP RANK`."""

    daemon_threads = True

    def __init__(self, address: str) -> None:
        super().__init__((address, STORE_PORT), CheckpointRequestHandler)
        self.files: dict[tuple[int, int], bytes] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def find_last_complete_step(self) -> int:
        steps = [step for step, _ in list(self.files)]
        return max((step for step in steps if steps.count(step) == RANK_COUNT), default=0)


class CheckpointRequestHandler(socketserver.StreamRequestHandler):
    server: CheckpointStore

    def handle(self) -> None:
        verb, step, rank = self.rfile.readline().split()
        key = (int(step), int(rank))
        if verb == b"get":
            self.wfile.write(self.server.files[key])
        elif len(state := self.rfile.read(STATE_BYTES)) == STATE_BYTES:
            self.server.files[key] = state
            self.wfile.write(b"\n")


@dataclass(frozen=True)
class Attempt:
    first_step: int
    start_unix_s: float
    end_unix_s: float
    log: str
    has_timed_out: bool

    def list_events(self, name: str) -> dict[int, float]:
        """Maps the value of each of rank 0's reports to its Unix time."""
        matches = re.findall(rf"^{name} (\d+) ([\d.]+)$", self.log, re.MULTILINE)
        return {int(value): float(unix_s) for value, unix_s in matches}


@dataclass(frozen=True)
class Launcher:
    """The part of a batch system: it selects healthy hosts, runs mpirun and removes what an attempt leaves."""

    testbed: Testbed

    @cached_property
    def store(self) -> CheckpointStore:
        return CheckpointStore(self.testbed.get_address(MASTER))

    def run_job(self) -> list[Attempt]:
        self.store.files.clear()
        attempts = [self._run_attempt(self.testbed.workers)]
        while not attempts[-1].list_events("checksum") and len(attempts) < MAX_ATTEMPTS:
            self.kill_processes()
            hosts = [host for host in self.testbed.workers if self._is_healthy(host)]
            sleep_until(attempts[-1].end_unix_s + RESTART_DELAY_S)
            attempts.append(self._run_attempt(hosts))
        return attempts

    def kill_processes(self) -> None:
        self.testbed.kill_process("mpirun")
        for host in self.testbed.workers:
            self.testbed.send_signal(self.testbed.list_processes(host), signal.SIGKILL)

    def _is_healthy(self, host: str) -> bool:
        try:
            socket.create_connection((self.testbed.get_address(host), CLOSED_PORT), HEALTH_CHECK_TIMEOUT_S).close()
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
        return True

    def _build_command(self, hosts: Sequence[str], first_step: int) -> list[str]:
        installation = self.testbed.installation
        command: list[object] = [installation / "openmpi/bin/mpirun", "--allow-run-as-root", "--bind-to", "none"]
        for option, parameters in (("--prtemca", PRTE_PARAMETERS), ("--mca", MPI_PARAMETERS)):
            command += [word for parameter in parameters.items() for word in (option, *parameter)]
        command += ["--host", ",".join(hosts[:RANK_COUNT]), "-n", RANK_COUNT, installation / "solver"]
        command += [self.testbed.get_address(MASTER), STORE_PORT, first_step, STEP_COUNT, STEP_TIME_S]
        return [*map(str, [*command, CHECKPOINT_STEP_COUNT, COLLECTIVE_BYTES, STATE_BYTES])]

    def _run_attempt(self, hosts: Sequence[str]) -> Attempt:
        first_step = self.store.find_last_complete_step()
        start_unix_s = time.time()
        environment = {"TMPDIR": str(self.testbed.directory), "HWLOC_COMPONENTS": "-gl,-opencl,-pci,-linuxio"}
        self.testbed.ensure_process("mpirun", MASTER, self._build_command(hosts, first_step), environment)
        log_file = self.testbed.directory / "mpirun.log"

        def has_ended() -> bool:
            return not self.testbed.is_running("mpirun") or time.time() - log_file.stat().st_mtime > WATCHDOG_TIMEOUT_S

        wait_until(has_ended, "mpirun to exit", timeout_s=300, interval_s=0.1)
        log = self.testbed.read_log("mpirun")
        return Attempt(first_step, start_unix_s, time.time(), log, self.testbed.is_running("mpirun"))


def compute_expected_checksum() -> int:
    """In each step, every rank adds the sum over the ranks of `step * (rank + 1) + index` to its state."""
    element_count = COLLECTIVE_BYTES // 8
    step_total = element_count * sum(range(STEP_COUNT + 1)) * sum(range(RANK_COUNT + 1))
    return RANK_COUNT * (step_total + STEP_COUNT * RANK_COUNT * sum(range(element_count)))


def summarize_attempts(attempts: Sequence[Attempt], start_unix_s: float) -> Json:
    first, last = attempts[0], attempts[-1]
    steps = last.list_events("step")
    checkpoints = last.list_events("checkpoint")
    step_times = [steps[step + 1] - checkpoints.get(step, steps[step]) for step in steps if step + 1 in steps]
    details: Json = {
        "launch_s": round(last.list_events("launched")[last.first_step] - last.start_unix_s, 2),
        "step_s": round(mean(step_times), 3),
        "longest_step_s": round(max(step_times), 2),
        "checkpoints_s": [round(unix_s - steps[step], 2) for step, unix_s in checkpoints.items()],
    }
    if len(attempts) > 1:
        details |= {
            "aborted_by": "watchdog" if first.has_timed_out else "mpirun",
            "aborted_at_s": round(first.end_unix_s - start_unix_s, 2),
            "aborted_after_step": max(first.list_events("step"), default=0),
            "restored_step": last.first_step,
        }
    return details


def is_detected(fault: Fault) -> bool:
    return fault.kind != "hang" or fault.duration_s is None or fault.duration_s > WATCHDOG_TIMEOUT_S


class MpiDriver(Driver):
    name = "mpi"
    installation_name = "mpi"
    release = f"Open MPI {VERSION}"
    worker_count = RANK_COUNT + 1
    cases = (
        Case("clean", "no fault"),
        Case("crash", "a host vanishes between checkpoints", (Fault("crash", "r0n1", 26),)),
        Case(
            "crash-in-checkpoint",
            "a host vanishes while the first checkpoint is written, with dynamic ARP",
            (Fault("crash", "r0n2", 16.5),),
            has_static_arp=False,
        ),
        Case("kill", "a rank is killed", (Fault("kill", "r0n1", 43, 1),)),
        Case("kill-mpirun", "mpirun is killed", (Fault("kill", MASTER, 26, 1),)),
        Case("short-pause", "a rank is stopped for 10 s", (Fault("hang", "r0n1", 22, 10),)),
        Case("long-pause", "a rank is stopped until the watchdog aborts the job", (Fault("hang", "r0n1", 22),)),
        Case("partition", "a host is partitioned for 30 s", (Fault("partition", "r0n3", 43, 30),)),
    )
    _launcher: Launcher | None = None

    def install(self, directory: Path) -> None:
        prefix, source, program = directory / "openmpi", JOB_DIRECTORY / "solver.cpp", directory / "solver"
        install_conda_packages(prefix, f"openmpi={VERSION}")
        if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            options = ("-std=c++23", "-O1", "-Wall", "-Wextra", "-Werror", "-isystem", prefix / "include")
            libraries = (f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib,--allow-shlib-undefined", "-lmpi")
            run_command("g++", *options, source, "-o", program, *libraries)

    def _get_launcher(self, testbed: Testbed) -> Launcher:
        self._launcher = self._launcher or Launcher(testbed)
        return self._launcher

    def prepare_run(self, testbed: Testbed, case: Case, snippet: str | None) -> None:
        self._get_launcher(testbed).kill_processes()

    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        start_unix_s = time.time()
        with FaultInjector(testbed, case.faults, start_unix_s, r"^\S*/(solver|mpirun|prterun) |^prterun "):
            attempts = self._get_launcher(testbed).run_job()
        if list(attempts[-1].list_events("checksum")) != [compute_expected_checksum()]:
            raise LabError(f"expected the checksum {compute_expected_checksum()}, got:\n{attempts[-1].log[-1500:]}")
        details = summarize_attempts(attempts, start_unix_s)
        expected_attempt_count = 1 + sum(map(is_detected, case.faults))
        pause_s = max((fault.duration_s or 0 for fault in case.faults if not is_detected(fault)), default=0)
        if len(attempts) != expected_attempt_count or details["longest_step_s"] < pause_s:
            raise LabError(f"expected {expected_attempt_count} attempts and a pause of {pause_s} s, got {details}")
        return Observation(Outcome.SUCCEEDED, round(attempts[-1].end_unix_s - start_unix_s, 2), details)

    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        # The last keepalive was answered half an interval before the fault, on average.
        keepalive_timeout_s = KEEPALIVE_INTERVAL_S * (KEEPALIVE_PROBE_COUNT + 0.5)
        is_pause = any(fault.kind == "hang" for fault in case.faults)
        sent_bits = 8 * COLLECTIVE_BYTES * 2 * (1 - 1 / RANK_COUNT)
        ideal_s = sent_bits / (1e6 * float(self.get_payload_rate().removesuffix("Mbps")))
        measured_s = [run.details["step_s"] - STEP_TIME_S for run in clean_runs]
        collective_s = max(ideal_s, mean(measured_s or [0]))
        config = {
            "mpi.checkpoint.interval": f"{CHECKPOINT_STEP_COUNT * (STEP_TIME_S + collective_s):.3f}s",
            "mpi.checkpoint.overhead": "0s",
            "mpi.restore.overhead": "0s",
            "mpi.detection.timeout": f"{WATCHDOG_TIMEOUT_S if is_pause else keepalive_timeout_s}s",
            "mpi.restart.delay": f"{RESTART_DELAY_S}s",
            "mpi.max.attempts": MAX_ATTEMPTS,
            "mpi.collective.interval": f"{STEP_TIME_S}s",
            "mpi.collective.size": f"{COLLECTIVE_BYTES}B",
            "mpi.collective.efficiency": round(ideal_s / collective_s, 3),
        }
        if clean_runs:
            config["mpi.launch.overhead"] = f"{mean(run.details['launch_s'] for run in clean_runs):.2f}s"
        stage = {"name": "solve", "tasks": RANK_COUNT, "task_time": f"{STEP_COUNT * STEP_TIME_S:g}s"}
        return {
            "cluster": {
                "nodes_per_rack": RANK_COUNT,
                "spares": self.worker_count - RANK_COUNT,
                "node": {"cores": 1, "nic": self.get_payload_rate()},
                "storage": {"kind": "external", "bandwidth": self.get_payload_rate(self.master_rate_mbit)},
                "unreachable_host": "drop" if case.has_static_arp else "no-route",
            },
            "workload": {"stages": [stage | {"state": f"{RANK_COUNT * STATE_BYTES}B"}]},
            "faults": [fault.to_scenario() for fault in case.faults],
            "strategies": {"mpi": {"engine": "mpi", "config": config}},
        }


DRIVERS = (MpiDriver(),)
