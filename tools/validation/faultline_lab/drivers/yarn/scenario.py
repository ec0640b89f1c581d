"""The rule that maps a case to a scenario."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from ...driver import Json, Observation
from ...process import LabError
from .cases import HDFS_SETTINGS, JOB_SETTINGS, YARN_SETTINGS, JobShape, Phase, YarnCase
from .cluster import CONTAINER_MB, CONTAINERS_PER_WORKER
from .installation import HADOOP_VERSION

LAUNCH_KEY = "hadoop.task.launch.overhead"


def average_details(clean_runs: Sequence[Observation], name: str) -> dict[str, float]:
    return {key: mean(run.details[name][key] for run in clean_runs) for key in clean_runs[0].details[name]}


def estimate_phase_start(case: YarnCase, clean_runs: Sequence[Observation], container_count: int) -> float:
    """The clean job has one wave of maps. Its phases are scaled by the waves and the bytes of the case's job."""
    if not clean_runs:
        raise LabError(f"the scenario of {case.name} requires a recorded run of the case clean")
    job, clean_job = case.job, JobShape()
    clean_start_s = average_details(clean_runs, "phase_start_s")
    extra_launch_s = job.launch_s - clean_job.launch_s
    map_start_s = clean_start_s[Phase.MAP] + extra_launch_s
    wave_s = clean_start_s[Phase.SHUFFLE] - clean_start_s[Phase.MAP] + job.map_s - clean_job.map_s + extra_launch_s
    shuffle_start_s = map_start_s + math.ceil(job.map_count / container_count) * wave_s
    shuffle_s = (clean_start_s[Phase.WRITE] - clean_start_s[Phase.SHUFFLE]) * job.input_bytes / clean_job.input_bytes
    return {
        Phase.MAP: map_start_s,
        Phase.SHUFFLE: shuffle_start_s,
        Phase.WRITE: shuffle_start_s + shuffle_s,
    }[case.phase]


def build_stages(job: JobShape) -> list[Json]:
    shuffle_bytes = job.input_bytes * job.reduce_count
    return [
        {
            "name": "map",
            "tasks": job.map_count,
            "task_time": f"{job.map_s}s",
            "input": f"{job.input_bytes}B",
            "output": f"{shuffle_bytes}B",
        },
        {
            "name": "reduce",
            "from": ["map"],
            "blocking": True,
            "tasks": job.reduce_count,
            "task_time": f"{job.reduce_s}s",
            "output": f"{shuffle_bytes // job.record_bytes * job.output_record_bytes}B",
        },
    ]


def build_scenario(case: YarnCase, clean_runs: Sequence[Observation], worker_count: int, link_rate: str) -> Json:
    memory_mb = CONTAINER_MB * CONTAINERS_PER_WORKER
    config: Json = {"hadoop.version": HADOOP_VERSION, "yarn.nodemanager.resource.memory-mb": memory_mb}
    config |= {**YARN_SETTINGS, **JOB_SETTINGS, **case.settings}
    overheads_s = {LAUNCH_KEY: case.job.launch_s}
    if clean_runs:
        overheads_s = average_details(clean_runs, "overheads_s")
        overheads_s[LAUNCH_KEY] += case.job.launch_s - JobShape().launch_s
    config |= {key: f"{value_s:.3f}s" for key, value_s in overheads_s.items()}
    container_count = worker_count * (memory_mb // config["mapreduce.map.memory.mb"])
    faults = [
        replace(fault, at_s=round(estimate_phase_start(case, clean_runs, container_count) + fault.at_s, 2))
        for fault in case.faults
    ]
    return {
        "cluster": {
            "nodes_per_rack": worker_count,
            "node": {"cores": CONTAINERS_PER_WORKER, "nic": link_rate},
            "storage": dict(HDFS_SETTINGS),
            "unreachable_host": "drop" if case.has_static_arp else "no-route",
        },
        "workload": {"stages": build_stages(case.job)},
        "faults": [fault.to_scenario() for fault in faults],
        "strategies": {"yarn": {"engine": "yarn", "config": config}},
    }
