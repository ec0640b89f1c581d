"""The processes of a standalone Spark cluster, which runs reuse."""

import re
import signal
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from ...driver import Settings
from ...packages import JVM_OPTIONS
from ...process import LabError, wait_until
from ...testbed import MASTER, Testbed

MASTER_URL = f"spark://{MASTER}:7077"
SLOTS_PER_WORKER = 2
VICTIM = "r0n1"
EXECUTOR_PATTERN = "CoarseGrainedExecutorBackend"
STARTUP_TIMEOUT_S = 300

# The same in every case, so that processes can be reused.
MODELLED_SETTINGS: Settings = {
    "spark.master": MASTER_URL,
    "spark.worker.timeout": 20,
    "spark.executor.cores": SLOTS_PER_WORKER,
    "spark.executor.heartbeatInterval": "2s",
    "spark.network.timeout": "12s",
    "spark.network.timeoutInterval": "1s",
    "spark.decommission.enabled": True,
    "spark.storage.decommission.enabled": True,
    "spark.storage.decommission.replicationReattemptInterval": "10s",
}
OTHER_SETTINGS: Settings = {
    "spark.driver.host": MASTER,
    "spark.executor.memory": "512m",
    "spark.rpc.askTimeout": "120s",  # else the short network timeout also limits each process's start-up
    "spark.rpc.lookupTimeout": "120s",
    "spark.shuffle.compress": False,
    "spark.ui.enabled": False,
    "spark.eventLog.enabled": False,
    "spark.master.rest.enabled": False,
}
LOG_CONFIGURATION = """\
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{HH:mm:ss.SSS} %p %c{1}: %m%n%ex{1}
"""


@dataclass(frozen=True)
class Job:
    """The components of ShuffleJob, in order."""

    is_blocking: bool = True
    map_count: int = 18
    reduce_count: int = 12
    records_per_map: int = 48
    record_bytes: int = 250_000
    map_ms: int = 7000
    reduce_ms: int = 8000


WARMUP_JOB = Job(map_count=6, reduce_count=6, records_per_map=12, record_bytes=50_000, map_ms=100, reduce_ms=100)


class Cluster:
    """The master, one worker and executor on each other host, and the application's driver."""

    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self._class_path = f"{testbed.installation}/jars/*:{testbed.installation}/job.jar"
        self._class_archive = testbed.installation / "classes.jsa"
        self._configuration_directory = testbed.directory / "conf"
        self._request_file = testbed.directory / "request"
        self._jvm_options = [*JVM_OPTIONS, "-Xmn48m", f"-Djava.io.tmpdir={testbed.directory}"]
        self.faulted_hosts: set[str] = set()

    def _start_jvm(self, name: str, host: str, arguments: Sequence[str | Path], configuration: str = "") -> bool:
        environment = {
            "SPARK_HOME": str(self._testbed.installation),
            "SPARK_CONF_DIR": str(self._configuration_directory),
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_HOSTNAME": host,
        }
        archive_option = "SharedArchiveFile" if self._class_archive.exists() else "ArchiveClassesAtExit"
        command = [
            "java",
            "-Xmx512m",
            *self._jvm_options,
            f"-XX:{archive_option}={self._class_archive}",
            "--add-opens=java.base/java.nio=ALL-UNNAMED",
            "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
            "--add-opens=java.base/java.lang.invoke=ALL-UNNAMED",
            "--enable-native-access=ALL-UNNAMED",
            f"-Dlog4j.configurationFile={self._configuration_directory}/log4j2.properties",
            *("-cp", self._class_path),
        ]
        return self._testbed.ensure_process(name, host, [*command, *arguments], environment, configuration)

    def _start_application(self, name: str, options: Sequence[str] = (), configuration: str = "") -> bool:
        submit = ["org.apache.spark.deploy.SparkSubmit", *options, "--class", "JobServer"]
        job_jar = f"local:{self._testbed.installation}/job.jar"
        return self._start_jvm(name, MASTER, [*submit, job_jar, self._request_file], configuration)

    def _write_configuration(self, snippet: str | None) -> str:
        """Returns the text of spark-defaults.conf. A later line overrides an earlier one."""
        executor_options = [*self._jvm_options, f"-XX:SharedArchiveFile={self._class_archive}"]
        settings = {
            **MODELLED_SETTINGS,
            **OTHER_SETTINGS,
            "spark.executor.extraClassPath": self._class_path,
            "spark.executor.extraJavaOptions": " ".join(executor_options),
        }
        text = "".join(
            f"{key} {str(value).lower() if isinstance(value, bool) else value}\n" for key, value in settings.items()
        )
        self._configuration_directory.mkdir(exist_ok=True)
        (self._configuration_directory / "log4j2.properties").write_text(LOG_CONFIGURATION)
        (self._configuration_directory / "daemons.conf").write_text(text)
        text += snippet or ""
        (self._configuration_directory / "spark-defaults.conf").write_text(text)
        return text

    def _create_class_archive(self) -> None:
        """A job in local mode loads most of the classes that the daemons need."""
        self._start_application("training", ("--master", "local[2]"))
        self._write_request(WARMUP_JOB)
        wait_until(lambda: not self._testbed.is_running("training"), "the training run", STARTUP_TIMEOUT_S)
        self._testbed.wait_for_log("training", "^JOB_ENDED succeeded", STARTUP_TIMEOUT_S)

    def _list_worker_hosts(self) -> set[str]:
        """Returns the hosts of the workers that the master considers alive."""
        events = re.findall(r"Master: (Registering|Removing) worker (?:\S+ on )?(\w+):(\d+)", self._read_log(MASTER))
        last_events = {(host, port): event for event, host, port in events}
        return {host for (host, _), event in last_events.items() if event == "Registering"}

    def _read_log(self, name: str) -> str:
        if not self._testbed.is_running(name):
            raise LabError(f"{name} has exited:\n{self._testbed.read_log(name)[-2000:]}")
        return self._testbed.read_log(name)

    def _list_executors(self) -> dict[str, str]:
        """Returns the host of each registered executor, by id."""
        log = self._read_log("driver")
        removed_ids = re.findall(r"^EXECUTOR_REMOVED (\d+)", log, re.MULTILINE)
        added = re.findall(r"^EXECUTOR_ADDED (\d+) (\S+)", log, re.MULTILINE)
        return {executor_id: host for executor_id, host in added if executor_id not in removed_ids}

    def _remove_host(self, host: str) -> None:
        """A later report of this host's loss would unregister the output of the next job."""
        self._testbed.kill_process(host)
        self._testbed.send_signal(self._testbed.list_processes(host), signal.SIGKILL)
        wait_until(
            lambda: host not in self._list_worker_hosts() and host not in self._list_executors().values(),
            f"the master and the driver to remove {host}",
            STARTUP_TIMEOUT_S,
        )

    def _wait_for_executors(self, excluded_ids: Sequence[str] = ()) -> None:
        """An executor registers before it can run tasks, so the warm-up job is repeated until each has run one."""

        def warm_up_executors() -> bool:
            hosts = {key: host for key, host in self._list_executors().items() if key not in excluded_ids}
            if sorted(hosts.values()) != sorted(self._testbed.workers):
                return False
            offset = self.submit_job(WARMUP_JOB)
            self._testbed.wait_for_log("driver", "^JOB_ENDED succeeded", STARTUP_TIMEOUT_S, offset)
            log = self._testbed.read_log("driver", offset)
            return set(re.findall(r"Finished task .* \(executor (\d+)\)", log)) == set(hosts)

        wait_until(warm_up_executors, "one executor on each worker to run a task", STARTUP_TIMEOUT_S)

    def start_processes(self, snippet: str | None) -> None:
        configuration = self._write_configuration(snippet)
        if not self._class_archive.exists():
            self._create_class_archive()
        while self.faulted_hosts:
            self._remove_host(self.faulted_hosts.pop())
        daemon_options: list[str | Path] = ["--properties-file", self._configuration_directory / "daemons.conf"]
        self._start_jvm(MASTER, MASTER, ["org.apache.spark.deploy.master.Master", "--host", MASTER, *daemon_options])
        self._testbed.wait_for_log(MASTER, "I have been elected leader", STARTUP_TIMEOUT_S)
        for host in self._testbed.workers:
            resources = ["--cores", str(SLOTS_PER_WORKER), "--memory", "512m", "--work-dir", f"work-{host}"]
            worker = ["org.apache.spark.deploy.worker.Worker", "--host", host, *resources]
            self._start_jvm(host, host, [*worker, *daemon_options, MASTER_URL])
        self._start_application("driver", configuration=configuration)
        self._wait_for_executors()

    def measure_executor_restart(self) -> float:
        """Returns the time from an idle executor's death until its replacement has run its first tasks."""
        old_ids = [executor_id for executor_id, host in self._list_executors().items() if host == VICTIM]
        start_s = time.monotonic()
        self._testbed.send_signal(self._testbed.list_processes(VICTIM, EXECUTOR_PATTERN), signal.SIGKILL)
        self._wait_for_executors(old_ids)
        restarted_s = time.monotonic()
        self._wait_for_executors()  # the same job on warm executors, which is not part of a restart
        return round(restarted_s - start_s - (time.monotonic() - restarted_s), 2)

    def _write_request(self, job: Job) -> None:
        temporary_file = self._request_file.with_suffix(".tmp")
        temporary_file.write_text(" ".join(map(str, astuple(job))))
        temporary_file.rename(self._request_file)

    def submit_job(self, job: Job) -> int:
        """Returns the offset in the driver's log at which the job's events begin."""
        offset = len(self._read_log("driver"))
        self._write_request(job)
        return offset
