"""The daemons of HDFS and YARN, their configuration files, and the job's client."""

import signal
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import escape

from ...driver import Settings
from ...process import run_command
from ...testbed import MASTER, Testbed
from .installation import Installation

NAME_NODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DATA_NODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"
RESOURCE_MANAGER = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"
NODE_MANAGER = "org.apache.hadoop.yarn.server.nodemanager.NodeManager"
RESOURCE_MANAGER_LOG = f"ResourceManager-{MASTER}"
CONTAINER_PATTERN = "MRAppMaster|YarnChild"
CONTAINER_MB = 1024
CONTAINERS_PER_WORKER = 2
START_TIMEOUT_S = 400

LOG_CONFIGURATION = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
"""

# Addresses, directories and resource use: nothing here has a counterpart in a scenario.
SITE_SETTINGS: Mapping[str, Settings] = {
    "core-site.xml": {
        "fs.defaultFS": f"hdfs://{MASTER}:8020",
        "hadoop.tmp.dir": "${lab.directory}",
        "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
        "io.file.buffer.size": 65536,
    },
    "hdfs-site.xml": {
        "dfs.checksum.combine.mode": "COMPOSITE_CRC",
        "dfs.datanode.scan.period.hours": -1,
        "dfs.namenode.block.deletion.unlock.interval.ms": 1000,
        "dfs.namenode.redundancy.considerLoad": False,  # on four nodes it would shorten pipelines
        "dfs.namenode.safemode.threshold-pct": 0,  # a restarted NameNode needs none of its blocks
        "dfs.permissions.enabled": False,
    },
    "yarn-site.xml": {
        "yarn.resourcemanager.hostname": MASTER,
        "yarn.resourcemanager.connect.retry-interval.ms": 1000,
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        "yarn.nodemanager.container-monitor.enabled": False,
        "yarn.nodemanager.disk-health-checker.enable": False,
        "yarn.nodemanager.log-dirs": "${lab.directory}/logs",
        "yarn.nodemanager.resource-monitor.interval-ms": 0,
        "yarn.nodemanager.resource.memory-mb": "${lab.memory_mb}",
    },
    "capacity-scheduler.xml": {
        "yarn.scheduler.capacity.schedule-asynchronously.scheduling-interval-ms": 100,
        "yarn.scheduler.capacity.root.queues": "default",
        "yarn.scheduler.capacity.root.default.capacity": 100,
    },
    "mapred-site.xml": {
        "mapreduce.framework.name": "yarn",
        # The application master fills the master host's NodeManager, as under yarn.master=application-masters.
        "mapreduce.job.am.strict-locality": MASTER,
        "yarn.app.mapreduce.am.resource.mb": CONTAINER_MB,
        "mapreduce.jvm.add-opens-as-default": False,
        "mapreduce.task.io.sort.mb": 24,
    },
}


def format_site_file(settings: Settings, snippet: str) -> str:
    """A later property overrides an earlier one, so `snippet` comes last."""
    values = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.items()}
    lines = [f"<property><name>{key}</name><value>{escape(value)}</value></property>" for key, value in values.items()]
    return "\n".join(("<configuration>", *lines, snippet, "</configuration>\n"))


class Cluster:
    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self.installation = Installation(testbed.installation)
        self._configuration_directory = testbed.directory / "configuration"
        self.trace_file = testbed.directory / "trace.txt"

    def _get_options_argument(self, profile_name: str) -> str:
        return f"@{self._configuration_directory / profile_name}.options"

    def write_configuration(self, settings: Mapping[str, Settings], snippets: Mapping[str, str]) -> None:
        """Both arguments are by file name."""
        directory = self._configuration_directory
        for name in ("hdfs", "datanode", "static"):  # HDFS's web servers require them, and its jar has none
            (directory / "webapps" / name).mkdir(parents=True, exist_ok=True)
        (directory / "log4j.properties").write_text(LOG_CONFIGURATION)
        for profile in self.installation.list_profiles():
            (directory / f"{profile.name}.options").write_text(profile.format_options(directory, directory))
        job_settings: Settings = {
            "lab.trace_file": str(self.trace_file),
            "lab.worker_count": len(self._testbed.workers),
            "mapred.child.java.opts": f"-Xms192m -Xmx256m {self._get_options_argument('task')}",
            "yarn.app.mapreduce.am.command-opts": f"-Xms192m -Xmx256m {self._get_options_argument('server')}",
        }
        for name, site_settings in SITE_SETTINGS.items():
            merged = {**site_settings, **settings.get(name, {}), **(job_settings if name == "mapred-site.xml" else {})}
            (directory / name).write_text(format_site_file(merged, snippets.get(name, "")))

    def _build_command(self, host: str, main_class: str) -> list[str | Path]:
        memory_mb = CONTAINER_MB * (1 if host == MASTER else CONTAINERS_PER_WORKER)
        properties = (f"-Dlab.directory={self._testbed.directory / host}", f"-Dlab.memory_mb={memory_mb}")
        heap = ("-Xms128m", "-Xmx384m")
        return [self.installation.java, *heap, self._get_options_argument("server"), *properties, main_class]

    def _ensure_daemon(self, host: str, main_class: str, configuration: str) -> bool:
        name = f"{main_class.rpartition('.')[2]}-{host}"
        environment = {"JAVA_HOME": str(self.installation.java_home), "HADOOP_HOME": str(self._testbed.directory)}
        command = self._build_command(host, main_class)
        return self._testbed.ensure_process(name, host, command, environment, configuration)

    def ensure_daemons(self) -> bool:
        """Returns whether the ResourceManager was started, and with it every NodeManager."""
        if not (self._testbed.directory / MASTER / "dfs").exists():
            run_command(*self._build_command(MASTER, NAME_NODE), "-format", "-nonInteractive")
        hdfs_configuration = (self._configuration_directory / "hdfs-site.xml").read_text()
        yarn_configuration = (self._configuration_directory / "yarn-site.xml").read_text()
        self._ensure_daemon(MASTER, NAME_NODE, hdfs_configuration)
        is_new = self._ensure_daemon(MASTER, RESOURCE_MANAGER, yarn_configuration)
        self._testbed.wait_for_log(f"NameNode-{MASTER}", "NameNode RPC up", START_TIMEOUT_S)
        self._testbed.wait_for_log(RESOURCE_MANAGER_LOG, "Transitioned to active state", START_TIMEOUT_S)
        for host in self._testbed.hosts:
            self._testbed.send_signal(self._testbed.list_processes(host, CONTAINER_PATTERN), signal.SIGKILL)
            self._ensure_daemon(host, NODE_MANAGER, yarn_configuration)
        for host in self._testbed.workers:
            self._ensure_daemon(host, DATA_NODE, hdfs_configuration)
        for host in self._testbed.workers:
            self._testbed.wait_for_log(f"DataNode-{host}", "Successfully sent block report", START_TIMEOUT_S)
        for host in self._testbed.hosts:
            self._testbed.wait_for_log(f"NodeManager-{host}", "Registered with ResourceManager", START_TIMEOUT_S)
        return is_new

    def create_archives(self) -> None:
        """Archives the classes that the processes have loaded so far, for those that start later."""
        self.installation.create_archives(self._configuration_directory)

    def start_client(self) -> None:
        """Returns when the cluster is idle and holds the input."""
        self.trace_file.unlink(missing_ok=True)
        self._testbed.kill_process("client")
        self._testbed.ensure_process("client", MASTER, self._build_command(MASTER, "LabClient"))
        self._testbed.wait_for_log("client", "^LAB ready", START_TIMEOUT_S)

    def submit_job(self) -> str:
        """Returns the application's id."""
        self.trace_file.touch()
        return self._testbed.wait_for_log("client", r"^LAB submitted (\S+)\n", START_TIMEOUT_S)[1]

    def wait_for_job(self, timeout_s: float) -> tuple[bool, float, float]:
        """Returns whether the job succeeded, and the ResourceManager's start and finish times as Unix times."""
        match = self._testbed.wait_for_log("client", r"^LAB ended (\w+) (\d+) (\d+)\n", timeout_s)
        return match[1] == "SUCCEEDED", int(match[2]) / 1000, int(match[3]) / 1000

    def erase_disk(self, host: str) -> int:
        """Deletes the map outputs and the block replicas of `host`, and returns the number of map outputs."""
        directory = self._testbed.directory / host
        output_files = list(directory.glob("nm-local-dir/usercache/*/appcache/*/output/*/file.out*"))
        for file in (*output_files, *directory.glob("dfs/data/**/blk_*")):
            file.unlink(missing_ok=True)
        return len({file.parent for file in output_files})
