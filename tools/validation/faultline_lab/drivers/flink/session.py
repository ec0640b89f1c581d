"""The session cluster that both Flink drivers use."""

import json
import re
import shutil
import socket
import sys
import urllib.request
import zipfile
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from ...driver import Case, Driver, Json, Observation, Settings
from ...packages import JVM_OPTIONS, build_jar, install_conda_packages
from ...process import LabError, wait_until
from ...testbed import MASTER, Testbed
from .job_log import JobLog

VERSION = "2.2.0"
JOB_SOURCES = Path(__file__).resolve().parents[3] / "jobs/flink"
REST_PORT, JOB_SERVER_PORT, STORAGE_PORT = 8081, 8082, 8083
STARTUP_TIMEOUT_S = 240
JOB_TIMEOUT_S = 300
JOB_END = r"Job \w+ \(\w+\) switched from state \w+ to (?:FINISHED|FAILED|CANCELED)"
TASK_MANAGER_CLASS = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
JOB_MANAGER_CLASS = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"

# In config.yaml and in the scenario.
RECOVERY_SETTINGS: Settings = {
    "heartbeat.interval": "1s",
    "heartbeat.timeout": "10s",
    "taskmanager.network.netty.client.connectTimeoutSec": 10,
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": 100,
    "restart-strategy.fixed-delay.delay": "1s",
}
# In config.yaml only. The memory sizes are those that Flink's start scripts would derive and pass.
DEPLOYMENT_SETTINGS: Settings = {
    "jobmanager.rpc.address": MASTER,
    "rest.address": MASTER,
    "rest.port": REST_PORT,
    "web.submit.enable": False,
    "metrics.fetcher.update-interval": "0s",
    "pipeline.object-reuse": True,
    "taskmanager.cpu.cores": 1,
    "taskmanager.memory.task.heap.size": "256m",
    "taskmanager.memory.task.off-heap.size": "0m",
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.network.min": "64m",
    "taskmanager.memory.network.max": "64m",
    "taskmanager.memory.managed.size": "64m",
    "taskmanager.memory.jvm-metaspace.size": "256m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
    "taskmanager.network.compression.codec": "NONE",
    "taskmanager.network.tcp-connection.enable-reuse-across-jobs": False,  # no run inherits a connection
    "taskmanager.registration.timeout": "1d",  # a partitioned TaskManager may wait long for the next run
}
LOG_CONFIGURATION = """\
rootLogger.level = INFO
rootLogger.appenderRef.console.ref = console
appender.console.name = console
appender.console.type = Console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{UNIX_MILLIS} %p %c{1} %m%n%ex
"""


def list_library_jars(installation: Path) -> list[Path]:
    [distribution] = installation.glob(f"flink/**/pyflink/lib/flink-dist-{VERSION}.jar")
    return [distribution, *sorted(distribution.parent.glob("log4j-*.jar"))]


def build_java_command(testbed: Testbed) -> list[str]:
    jars = list_library_jars(testbed.installation)
    default_configuration = zipfile.Path(jars[0], "config.yaml").read_text()
    return [
        *("java", "-Xmx384m", "-Xms128m", "-Xmn32m", *JVM_OPTIONS, "--enable-native-access=ALL-UNNAMED"),
        *re.findall(r"--add-(?:opens|exports)=\S+", default_configuration),
        "-Dpekko.remote.classic.startup-timeout=120s",  # 10 s by default, which pekko.startup-timeout does not change
        f"-Djava.io.tmpdir={testbed.directory / 'tmp'}",
        f"-Dlog4j.configurationFile={testbed.directory / 'log4j.properties'}",
        *("-cp", ":".join(map(str, [*jars, testbed.installation / "job.jar"]))),
    ]


def request_json(path: str, method: str = "GET") -> Json:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(f"http://{MASTER}:{REST_PORT}{path}", method=method)
    with opener.open(request, timeout=30) as response:
        reply: Json = json.load(response)
    return reply


def compute_median_detail(clean_runs: Sequence[Observation], name: str) -> str:
    return f"{median(run.details[name] for run in clean_runs):.3f}s"


class SessionDriver(Driver):
    installation_name = "flink"
    release = f"Flink {VERSION}"
    slots_per_worker: int
    settings: Settings  # in config.yaml and in the scenario

    @abstractmethod
    def run_warmup_job(self, testbed: Testbed) -> None:
        """Runs a short job on every TaskManager."""

    def install(self, directory: Path) -> None:
        install_conda_packages(directory / "flink", f"apache-flink-libraries={VERSION}", with_dependencies=False)
        build_jar(JOB_SOURCES, list_library_jars(directory), directory / "job.jar")

    def prepare_run(self, testbed: Testbed, case: Case, snippet: str | None) -> None:
        configuration = self._write_configuration(testbed, snippet or "")
        java, directory = build_java_command(testbed), testbed.directory
        job_manager = [*java, JOB_MANAGER_CLASS, "--configDir", str(directory)]
        testbed.ensure_process("jobmanager", MASTER, job_manager, configuration=configuration)
        testbed.wait_for_log("jobmanager", "Starting the resource manager", STARTUP_TIMEOUT_S)
        for worker in testbed.workers:
            options = ("-D", f"taskmanager.host={worker}", "-D", f"io.tmp.dirs={directory / worker}")
            task_manager = [*java, TASK_MANAGER_CLASS, "--configDir", str(directory), *options]
            if not testbed.is_running(worker):
                shutil.rmtree(directory / worker, ignore_errors=True)
            testbed.ensure_process(worker, worker, task_manager, configuration=configuration)
        job_server = [*java, "JobServer", str(directory), str(JOB_SERVER_PORT)]
        testbed.ensure_process("client", MASTER, job_server, configuration=configuration)
        testbed.wait_for_log("client", "JobServer is listening", STARTUP_TIMEOUT_S)
        for worker in testbed.workers:
            testbed.wait_for_log(worker, "Successful registration at resource manager", STARTUP_TIMEOUT_S)
        self.wait_for_idle_cluster()
        self.run_warmup_job(testbed)
        self.wait_for_idle_cluster()

    def _write_configuration(self, testbed: Testbed, snippet: str) -> str:
        """Flink rejects a duplicate key, so the snippet replaces the lines of the keys that it sets."""
        replaced_keys = set(re.findall(r"^([\w.-]+):", snippet, re.MULTILINE))
        settings = {**DEPLOYMENT_SETTINGS, **self.list_shared_settings()}
        settings["execution.checkpointing.dir"] = f"remote://{MASTER}:{STORAGE_PORT}{testbed.directory}/checkpoints"
        lines = (f"{key}: {json.dumps(value)}\n" for key, value in settings.items() if key not in replaced_keys)
        configuration = "".join(lines) + snippet
        (testbed.directory / "config.yaml").write_text(configuration)
        (testbed.directory / "log4j.properties").write_text(LOG_CONFIGURATION)
        (testbed.directory / "tmp").mkdir(exist_ok=True)
        return configuration

    def wait_for_idle_cluster(self) -> None:
        expected = {"slots-total": self.worker_count * self.slots_per_worker, "jobs-running": 0}
        expected["slots-available"] = expected["slots-total"]
        description = f"the cluster's overview to show {expected}"
        wait_until(lambda: expected.items() <= request_json("/overview").items(), description, STARTUP_TIMEOUT_S, 0.5)

    def ensure_storage_server(self, testbed: Testbed) -> None:
        script, directory = Path(__file__).with_name("storage_server.py"), testbed.directory / "checkpoints"
        shutil.rmtree(directory, ignore_errors=True)
        testbed.ensure_process("storage", MASTER, [sys.executable, script, MASTER, str(STORAGE_PORT), directory])

    def list_shared_settings(self) -> Settings:
        return {**RECOVERY_SETTINGS, "taskmanager.numberOfTaskSlots": self.slots_per_worker, **self.settings}

    def create_job_directory(self, testbed: Testbed) -> Path:
        """Returns an empty directory for the files that the job and the driver exchange."""
        directory = testbed.directory / "job"
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        return directory

    def submit_job(self, testbed: Testbed, parameters: Settings) -> tuple[str, JobLog]:
        """Returns the job's id and log. `parameters` may include Flink's keys, which then apply to this job only."""
        log = JobLog(testbed.directory / "jobmanager.log")
        with socket.create_connection(("localhost", JOB_SERVER_PORT), STARTUP_TIMEOUT_S) as connection:
            connection.sendall("".join(f"{key}={value}\n" for key, value in parameters.items()).encode())
            connection.shutdown(socket.SHUT_WR)
            job_id = connection.makefile().read()
        if not job_id:
            raise LabError(f"the job submission failed:\n{testbed.read_log('client')[-3000:]}")
        return job_id, log

    def describe_cluster(self, case: Case, spare_count: int = 0) -> Json:
        return {
            "nodes_per_rack": self.worker_count - spare_count,
            "spares": spare_count,
            "node": {"cores": self.slots_per_worker, "nic": self.get_payload_rate()},
            "storage": {
                "kind": "external",
                "bandwidth": self.get_payload_rate(self.master_rate_mbit),
                "latency": "1ms",
            },
            "unreachable_host": "drop" if case.has_static_arp else "no-route",
        }

    def describe_strategies(self, case: Case, overheads: Settings) -> Json:
        config = {
            "flink.version": VERSION.rpartition(".")[0],
            **self.list_shared_settings(),
            **case.settings,
            **overheads,
        }
        return {"flink": {"engine": "flink", "config": config}}
