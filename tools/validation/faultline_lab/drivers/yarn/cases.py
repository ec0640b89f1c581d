"""The jobs, the settings and the cases."""

from dataclasses import dataclass
from enum import StrEnum

from ...driver import Case, Fault, Settings
from ...testbed import MASTER
from .cluster import CONTAINER_MB, CONTAINERS_PER_WORKER

FAULTY_WORKER = "r0n1"
EXPIRY_KEY = "yarn.nm.liveness-monitor.expiry-interval-ms"

# The real cluster and the scenario both get these three groups.
HDFS_SETTINGS: Settings = {
    "dfs.blocksize": 4 << 20,
    "dfs.heartbeat.interval": 1,
    "dfs.namenode.heartbeat.recheck-interval": 3000,
    "dfs.client.socket-timeout": 5000,
    "dfs.datanode.socket.write.timeout": 10000,
}
YARN_SETTINGS: Settings = {
    EXPIRY_KEY: 18000,
    # In mapred-site.xml, yarn-default.xml would override these two.
    "yarn.client.nodemanager-connect.max-wait-ms": 2000,
    "yarn.client.nodemanager-connect.retry-interval-ms": 1000,
}
JOB_SETTINGS: Settings = {
    "mapreduce.map.memory.mb": CONTAINER_MB,
    "mapreduce.map.speculative": False,
    "mapreduce.reduce.speculative": False,
    "mapreduce.job.reduce.slowstart.completedmaps": 1,
    "mapreduce.reduce.shuffle.connect.timeout": 8000,
    "mapreduce.reduce.shuffle.read.timeout": 12000,
    "ipc.client.connect.timeout": 2000,
}


@dataclass(frozen=True)
class JobShape:
    """Each field is passed to the job as the key `lab.FIELD`."""

    map_count: int = 8
    map_s: float = 8
    reduce_count: int = 4
    reduce_s: float = 14
    records_per_map: int = 16
    record_bytes: int = 256 << 10
    output_record_bytes: int = 96 << 10
    launch_s: float = 8  # enough for eight JVMs to start on two cores

    @property
    def input_bytes(self) -> int:
        return self.map_count * self.records_per_map * self.record_bytes


WARM_UP_JOB = JobShape(map_count=4, map_s=0, reduce_count=1, reduce_s=0, records_per_map=1, launch_s=0)


class Phase(StrEnum):
    """The values are the names of events in the tasks' trace."""

    MAP = "map_start"
    SHUFFLE = "shuffle_start"
    WRITE = "write_start"


@dataclass(frozen=True)
class YarnCase(Case):
    """A fault's `at_s` counts from the time at which half of the tasks have entered `phase`."""

    phase: Phase = Phase.MAP
    job: JobShape = JobShape()


CASES = (
    YarnCase("clean", "no fault"),
    YarnCase(
        "crash-map",
        "a node crashes during the maps, and the task timeout detects it; dynamic ARP",
        (Fault("crash", FAULTY_WORKER, 4),),
        {"mapreduce.task.timeout": 16000, "mapreduce.task.timeout.check-interval-ms": 1000},
        has_static_arp=False,
    ),
    YarnCase(
        "crash-shuffle",
        "a node crashes silently during the shuffle",
        (Fault("crash", FAULTY_WORKER, 3),),
        phase=Phase.SHUFFLE,
    ),
    YarnCase(
        "crash-write",
        "a node crashes silently during the HDFS write",
        (Fault("crash", FAULTY_WORKER, 5),),
        phase=Phase.WRITE,
    ),
    YarnCase(
        "kill-nodemanager",
        "a NodeManager and its tasks are killed during the shuffle",
        (Fault("kill", FAULTY_WORKER, 3),),
        phase=Phase.SHUFFLE,
    ),
    YarnCase(
        "kill-application-master",
        "the application master is killed during the HDFS write",
        (Fault("kill", MASTER, 5, duration_s=0.001),),
        phase=Phase.WRITE,
    ),
    # Each node holds five map outputs, the number of failed ones at which a reducer starts to check its health.
    YarnCase(
        "lost-disk",
        "a disk is lost before the second wave of reduces",
        (Fault("disk", FAULTY_WORKER, 5),),
        {"mapreduce.map.memory.mb": CONTAINER_MB * CONTAINERS_PER_WORKER},
        phase=Phase.WRITE,
        job=JobShape(map_count=20, map_s=1, reduce_count=6, reduce_s=10, records_per_map=2, launch_s=4),
    ),
)
