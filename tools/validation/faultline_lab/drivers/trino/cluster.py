"""Installs Trino, and starts its coordinator, its workers and the object store for spooled exchanges."""

import shutil
import time
from pathlib import Path

from ...driver import Settings
from ...packages import JVM_OPTIONS, build_jar, install_conda_packages, install_maven_dependencies
from ...process import run_command, wait_until
from ...testbed import MASTER, Testbed
from .client import COORDINATOR_URI, HTTP_PORT, PacedQuery

RELEASE = "483"
JOB_DIRECTORY = Path(__file__).resolve().parents[3] / "jobs/trino"
MAIN_CLASS = "faultline.lab.LabServer"
OBJECT_STORE_PORT = 9000
# With the default headroom and reservation, two tasks fit. Little of this heap is ever committed.
HEAP = "16g"
TRINO_JVM_OPTIONS = (
    *JVM_OPTIONS,
    f"-Xmx{HEAP}",
    "-Xms512m",
    "-Xmn256m",
    "-XX:MetaspaceSize=512m",
    "--add-modules=jdk.incubator.vector",
)
SYSTEM_PROPERTIES = (
    "-Daws.disableEc2Metadata=true",
    "-Daws.requestChecksumCalculation=when_required",
    "-Daws.responseChecksumValidation=when_required",
)
COMMON_PROPERTIES: Settings = {
    "node.environment": "lab",
    "discovery.uri": COORDINATOR_URI,
    "http-server.http.port": HTTP_PORT,
    "http-server.log.enabled": False,
    "task.concurrency": 1,
    "task.max-worker-threads": 16,
    "task.min-drivers-per-task": 2,
    # Bytes must be cheap.
    "exchange.compression-codec": "NONE",
    "external-exchange-encryption-enabled": False,
    # The links are far slower than real ones, so the buffers are scaled down too.
    "sink.max-buffer-size": "2MB",
    "exchange.max-response-size": "1MB",
    "driver.max-page-partitioning-buffer-size": "256kB",
}
COORDINATOR_PROPERTIES: Settings = {"node-scheduler.include-coordinator": False, "web-ui.enabled": False}
EXCHANGE_MANAGER_PROPERTIES: Settings = {
    "exchange-manager.name": "filesystem",
    "exchange.base-directories": "s3://spool",
    "exchange.s3.endpoint": f"http://{MASTER}:{OBJECT_STORE_PORT}",
    "exchange.s3.path-style-access": True,
    "exchange.s3.region": "us-east-1",
    "exchange.s3.aws-access-key": "lab",
    "exchange.s3.aws-secret-key": "lab",
}
WARM_UP_QUERY = PacedQuery(split_count=6, pages_per_split=2, page_ms=100)
IDLE_BYTES_PER_S = 100_000


def install_trino(directory: Path) -> None:
    install_maven_dependencies(JOB_DIRECTORY / "pom.xml", directory / "lib")
    build_jar(JOB_DIRECTORY, [directory / "lib/*"], directory / "lab.jar")
    install_conda_packages(directory / "rclone", "rclone")


def format_properties(settings: Settings) -> str:
    return "".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else value}\n" for key, value in settings.items()
    )


class TrinoCluster:
    def __init__(self, testbed: Testbed, settings: Settings) -> None:
        self._testbed = testbed
        self._settings = settings
        libraries = sorted((testbed.installation / "lib").glob("*.jar"))
        self._library_path = ":".join(map(str, libraries))
        self._class_list = testbed.directory / "classes.txt"
        # The archive is valid while the libraries are unchanged and come first on the class path.
        self._archive = testbed.installation / f"classes-{max(jar.stat().st_mtime_ns for jar in libraries)}.jsa"

    def start_and_warm_up(self) -> None:
        """Starts the processes that are not running, and waits until the cluster is complete and idle."""
        etc = self._testbed.directory / "etc"
        (etc / "catalog").mkdir(parents=True, exist_ok=True)
        (self._testbed.directory / "plugin").mkdir(exist_ok=True)
        (etc / "catalog/paced.properties").write_text("connector.name=paced\n")
        if self._settings["retry-policy"] == "TASK":
            (etc / "exchange-manager.properties").write_text(format_properties(EXCHANGE_MANAGER_PROPERTIES))
            self._start_object_store()
        started_hosts = [host for host in self._testbed.hosts if self._start_server(host)]
        for host in started_hosts:
            self._testbed.wait_for_log(host, "SERVER STARTED", timeout_s=900)
        WARM_UP_QUERY.execute_and_verify(timeout_s=600)
        if MASTER in started_hosts and not self._archive.exists():
            self._create_archive()
        wait_until(self._are_links_idle, "the tasks of earlier queries to end", timeout_s=120)

    def _start_object_store(self) -> None:
        root = self._testbed.directory / "objects"
        (root / "spool").mkdir(parents=True, exist_ok=True)
        address = f"{self._testbed.get_address(MASTER)}:{OBJECT_STORE_PORT}"
        rclone = self._testbed.installation / "rclone/bin/rclone"
        command = (rclone, "serve", "s3", "--addr", address, "--etag-hash", "", root)
        self._testbed.ensure_process("object-store", MASTER, command)

    def _start_server(self, host: str) -> bool:
        is_coordinator = host == MASTER
        node: Settings = {"coordinator": is_coordinator, "node.id": host, "node.internal-address": host}
        # The warm-up query thus waits until every worker is active.
        required_workers = {"query-manager.required-workers": len(self._testbed.workers)}
        role = {**COORDINATOR_PROPERTIES, **required_workers} if is_coordinator else {}
        # A worker does not start with the keys of the coordinator's HTTP client.
        settings = {
            key: value for key, value in self._settings.items() if is_coordinator or not key.startswith("scheduler.")
        }
        configuration = format_properties({**COMMON_PROPERTIES, **role, **settings, **node})
        config_file = self._testbed.directory / f"etc/{host}.properties"
        config_file.write_text(configuration)
        # The options must not depend on whether the archive exists, or a running server would be restarted.
        options = [f"-XX:SharedArchiveFile={self._archive}", "-Xshare:auto", f"-Dconfig={config_file}"]
        options += [f"-XX:DumpLoadedClassList={self._class_list}"] if is_coordinator else []
        class_path = f"{self._library_path}:{self._testbed.installation / 'lab.jar'}"
        command = ("java", *TRINO_JVM_OPTIONS, *SYSTEM_PROPERTIES, *options, "-cp", class_path, MAIN_CLASS, RELEASE)
        return self._testbed.ensure_process(host, host, command, configuration=configuration)

    def _create_archive(self) -> None:
        """Archives the classes that the coordinator has loaded, which speeds up each later start."""
        class_list = self._class_list.with_suffix(".complete")
        class_list.write_text(self._class_list.read_text().rpartition("\n")[0] + "\n")
        archive = self._testbed.directory / "classes.jsa"
        options = ("-Xshare:dump", f"-XX:SharedClassListFile={class_list}", f"-XX:SharedArchiveFile={archive}")
        run_command("java", *TRINO_JVM_OPTIONS, "-cp", self._library_path, *options)
        shutil.move(archive, self._archive)

    def _are_links_idle(self) -> bool:
        sent_bytes = sum(self._testbed.count_sent_bytes().values())
        time.sleep(1)
        return sum(self._testbed.count_sent_bytes().values()) - sent_bytes < IDLE_BYTES_PER_S
