"""ZooKeeper, Nimbus, the supervisors and one topology, which keeps running between the lab's runs."""

import json
import re
import shutil
import signal
import socket
from pathlib import Path

from ...driver import Json, Settings
from ...packages import JVM_OPTIONS
from ...process import run_command, sleep_until, wait_until
from ...testbed import MASTER, Testbed
from .broker import BROKER_PORT, Broker, Workload

JOB_DIRECTORY = Path(__file__).resolve().parents[3] / "jobs/storm"
WORKER_PATTERN = r"^(?!.*LogWriter).*daemon\.worker\.Worker"
START_TIMEOUT_S = 300

TASK_COUNT = 3  # also of the workers, partitions and ackers
RECORD_TIME_MS = 15
COMMIT_PERIOD_MS = 2000
TCP_RETRY_COUNT = 7  # a connection to a dead host fails after 51 s, and not after Linux's 925 s

# The scenario has these too.
SETTINGS: Settings = {
    "topology.workers": TASK_COUNT,
    "topology.message.timeout.secs": 3,
    "topology.max.spout.pending": 40,
    "storm.messaging.netty.buffer.high.watermark": 4 * 2**20,
    "nimbus.task.timeout.secs": 25,
    "nimbus.task.launch.secs": 75,
    "nimbus.monitor.freq.secs": 2,
    "worker.heartbeat.frequency.secs": 2,
    "supervisor.monitor.frequency.secs": 1,
    "supervisor.worker.shutdown.sleep.secs": 1,
    "task.refresh.poll.secs": 2,
    "blacklist.scheduler.tolerance.count": 1000,
}
JAVA_OPTIONS = (*JVM_OPTIONS, "-Xmx256m", "-Xmn16m", "-Dlog4j2.disableJmx=true")
IDLE_SETTINGS: Json = {
    **{
        key: value
        for situation in ("spout", "bolt", "backpressure")
        for key, value in (
            (f"topology.{situation}.wait.strategy", "org.apache.storm.policy.WaitStrategyPark"),
            (f"topology.{situation}.wait.park.microsec", 20_000),
        )
    },
    "topology.backpressure.check.millis": 500,
    "topology.disable.loadaware.messaging": True,
    "storm.metricstore.class": "org.apache.storm.metricstore.NoOpMetricStore",
    "storm.daemon.metrics.reporter.plugins": [],
    "worker.metrics": {},
}


class Cluster:
    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self.broker = Broker(testbed.get_address(MASTER), TASK_COUNT)
        for host in testbed.hosts:
            run_command(*testbed.wrap_command(host, ("sysctl", f"net.ipv4.tcp_retries2={TCP_RETRY_COUNT}")))
            self._write_configuration(host)

    def _write_configuration(self, host: str) -> None:
        directory = self._testbed.directory / host
        configuration = {
            **SETTINGS,
            **IDLE_SETTINGS,
            "storm.zookeeper.servers": [MASTER],
            "nimbus.seeds": [MASTER],
            "storm.local.dir": str(directory / "data"),
            "storm.log4j2.conf.dir": str(JOB_DIRECTORY),
            "supervisor.slots.ports": [6700],
            "storm.messaging.netty.buffer_size": 2**17,
            "storm.messaging.netty.buffer.low.watermark": 2 * 2**20,
            "worker.childopts": " ".join(JAVA_OPTIONS),
            "topology.worker.logwriter.childopts": " ".join(JAVA_OPTIONS),
        }
        directory.mkdir()
        (directory / "storm.yaml").write_text(json.dumps(configuration, indent=2))

    def _build_command(self, host: str, name: str, *arguments: object) -> list[str]:
        installation, directory = self._testbed.installation, self._testbed.directory / host
        properties = {
            "storm.home": installation,
            "storm.log.dir": directory,
            "logfile.name": f"{name}.log",
            "log4j.configurationFile": JOB_DIRECTORY / "worker.xml",
        }
        options = (*JAVA_OPTIONS, *(f"-D{key}={value}" for key, value in properties.items()))
        class_path = f"{installation}/lib-common/*:{installation}/job.jar:{directory}"
        # Linux shares the CPU among sessions, so one per daemon keeps a launching worker from starving Nimbus.
        return ["setsid", "java", *options, "-cp", class_path, *map(str, arguments)]

    def _ensure_server(self, name: str, port: int, *arguments: object) -> None:
        def is_listening() -> bool:
            with socket.create_connection((MASTER, port), timeout=1):
                return True

        if self._testbed.ensure_process(name, MASTER, self._build_command(MASTER, name, *arguments)):
            wait_until(is_listening, f"{name} to listen", START_TIMEOUT_S)

    def start_supervisor(self, host: str) -> None:
        command = self._build_command(host, "supervisor", "org.apache.storm.daemon.supervisor.Supervisor")
        environment = {"STORM_CONF_DIR": str(self._testbed.directory / host)}
        self._testbed.ensure_process(f"supervisor-{host}", host, command, environment)

    def _submit_topology(self) -> None:
        jar_option = f"-Dstorm.jar={self._testbed.installation}/job.jar"
        arguments = (jar_option, "LagTopology", BROKER_PORT, TASK_COUNT, COMMIT_PERIOD_MS, RECORD_TIME_MS)
        run_command("timeout", str(START_TIMEOUT_S), *self._build_command(MASTER, "submitter", *arguments))

    def ensure_topology(self) -> None:
        """Starts what is not running, and returns when a short stream has passed through all workers."""
        testbed = self._testbed
        zookeeper_class = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain"
        zookeeper_options = ("-Dzookeeper.admin.enableServer=false", "-Dzookeeper.forceSync=no")
        self._ensure_server("zookeeper", 2181, *zookeeper_options, zookeeper_class, 2181, testbed.directory / "zk")
        for host in testbed.workers:
            if not testbed.is_running(f"supervisor-{host}"):
                shutil.rmtree(testbed.directory / host / "data", ignore_errors=True)
                (testbed.directory / host / "supervisor.log").unlink(missing_ok=True)
                self.start_supervisor(host)
        self._ensure_server("nimbus", 6627, "org.apache.storm.daemon.nimbus.Nimbus")
        wait_until(self._has_started_supervisors, "the supervisors to start", START_TIMEOUT_S)
        if not self.broker.openings:
            self._submit_topology()
        self.run_warm_up()
        # A supervisor loses track of a worker that is unassigned before it has written its process id.
        for host in set(testbed.workers) - set(self.list_worker_hosts()):
            testbed.send_signal(testbed.list_processes(host, WORKER_PATTERN), signal.SIGKILL)

    def _has_started_supervisors(self) -> bool:
        logs = (self._testbed.read_log(f"{host}/supervisor") for host in self._testbed.workers)
        return all("Starting supervisor with id" in log for log in logs)

    def run_warm_up(self) -> None:
        self.broker.append_segment(Workload(partition_rate=20, record_bytes=10_000, duration_s=1))
        wait_until(self.broker.is_fully_committed, "the warm-up records to be committed", START_TIMEOUT_S)

    def wait_for_launch_grace_period(self) -> None:
        """Returns when a worker that fails would time out no later than one that has run for long."""
        times = re.findall(r"^(\d+) .*Setting new assignment", self._testbed.read_log(f"{MASTER}/nimbus"), re.MULTILINE)
        excess_s = int(SETTINGS["nimbus.task.launch.secs"]) - int(SETTINGS["nimbus.task.timeout.secs"])
        sleep_until(int(times[-1]) / 1000 + excess_s)

    def list_worker_hosts(self) -> list[str]:
        addresses = {partition: address for partition, address, _ in self.broker.openings}.values()
        return [host for host in self._testbed.workers if self._testbed.get_address(host) in addresses]

    def measure_launch_time(self) -> float:
        """Restarts one worker, and returns the time from its launch until its spout opens."""
        host = self.list_worker_hosts()[0]
        opening_count = len(self.broker.openings)
        self._testbed.send_signal(self._testbed.list_processes(host, WORKER_PATTERN), signal.SIGKILL)
        [(_, _, opened_unix_s)] = wait_until(
            lambda: self.broker.openings[opening_count:], "the worker to restart", START_TIMEOUT_S
        )
        launch_times = re.findall(
            r"^(\d+) .*Created Worker ID", self._testbed.read_log(f"{host}/supervisor"), re.MULTILINE
        )
        self.run_warm_up()
        return round(opened_unix_s - int(launch_times[-1]) / 1000, 2)
