"""The clusters, jobs and faults that are timed."""

import random

BATCH = {
    "mapreduce": {"engine": "mapreduce"},
    "yarn": {"engine": "yarn"},
    "spark": {"engine": "spark"},
    "trino, QUERY": {"engine": "trino", "config": {"retry-policy": "QUERY"}},
    "trino, TASK": {"engine": "trino", "config": {"retry-policy": "TASK"}},
    "flink": {"engine": "flink", "config": {"execution.checkpointing.interval": "30s"}},
    "flink, batch": {"engine": "flink", "config": {"execution.runtime-mode": "BATCH",
                                                   "restart-strategy.type": "exponential-delay"}},
    "olap": {"engine": "olap"},
    "olap, stored": {"engine": "olap", "config": {"olap.recovery": "coarse", "olap.materialize": "all"}},
    "mpi": {"engine": "mpi", "config": {"mpi.checkpoint.interval": "30s", "mpi.max.attempts": "unlimited"}},
}
STREAMING = {
    "flink, stream": {"engine": "flink", "config": {"execution.checkpointing.interval": "1min"}},
    "storm": {"engine": "storm"},
}
ONE_CRASH = [{"kind": "crash", "target": "r0n3", "at": "45s"}]


def cluster(racks, per_rack=40):
    return {"racks": racks, "nodes_per_rack": per_rack, "spares": 1, "node": {"cores": 4}}


def sort(nodes, task_time="20s", gib_per_node=1, writes=True, maps_per_node=16):
    size = f"{gib_per_node * nodes}GiB"
    return {"stages": [
        {"name": "map", "tasks": maps_per_node * nodes, "task_time": task_time, "input": size, "output": size},
        {"name": "reduce", "from": ["map"], "blocking": True, "tasks": nodes, "task_time": task_time,
         "output": size if writes else "0B"}]}


def stream(nodes, duration):
    return {"duration": duration, "slo": {"lag": "2min"}, "stages": [
        {"name": "clicks", "tasks": 4 * nodes, "rate": f"{6000 * nodes}/s", "record_size": "500B"},
        {"name": "sessions", "from": ["clicks"], "tasks": 4 * nodes, "record_time": "400us",
         "state": f"{200 * nodes}MB", "sink": "flushing"}]}


def crashes(every, duration):
    return [{"kind": "crash", "target": "any-node", "at": every, "every": every, "duration": duration}]


# Each of these takes a size, and has ten times the work at ten times the size.

def racks(size):
    return {"cluster": cluster(6 * size), "workload": sort(240 * size), "faults": ONE_CRASH}


def one_huge_rack(size):
    return {"cluster": cluster(1, 100 * size), "workload": sort(100 * size), "faults": ONE_CRASH}


def uneven_tasks(size):
    """No two tasks end together, and they all use one store."""
    return {"cluster": {**cluster(2 * size), "storage": {"kind": "external", "bandwidth": f"{2 * size}GB/s"}},
            "workload": sort(80 * size, task_time={"dist": "lognormal", "mean": "20s", "sigma": 0.5}),
            "faults": ONE_CRASH}


def mass_outage(size):
    faults = [{"kind": "crash", "target": "each-node", "share": 0.05, "at": "75s", "duration": "5min"}]
    return {"cluster": {**cluster(2 * size), "storage": {"kind": "external"}},
            "workload": sort(80 * size), "faults": faults}


def restless_nodes(size):
    """Every node pauses for a moment every two minutes."""
    faults = [{"kind": "hang", "target": "each-node", "every": {"dist": "exponential", "mean": "2min"},
               "duration": "0.02s"}]
    return {"cluster": cluster(2 * size), "workload": sort(80 * size), "faults": faults}


def deep_dag(size):
    stages = [{"name": f"s{depth}", "tasks": 80, "task_time": "10s", "output": "2GiB",
               **({"from": [f"s{depth - 1}"], "blocking": depth % 2 == 0} if depth else {"input": "2GiB"})}
              for depth in range(10 * size)]
    return {"cluster": cluster(2, 10), "workload": {"stages": stages}, "faults": ONE_CRASH}


def heavy_skew(size):
    workload = sort(80 * size)
    for stage in workload["stages"]:
        stage["skew"] = 20
    return {"cluster": cluster(2 * size), "workload": workload, "faults": ONE_CRASH}


def tiny_jobs(size, gap=5):
    draw = random.Random(1)
    jobs = [{"name": f"j{number}", "submit": f"{gap * number + draw.random():.2f}s", "stages": [
        {"name": "map", "tasks": draw.randint(1, 6), "task_time": "4s", "input": "64MiB", "output": "8MiB"},
        {"name": "reduce", "from": ["map"], "blocking": True, "tasks": 1, "task_time": "2s", "output": "1MiB"}]}
        for number in range(500 * size)]
    return {"cluster": cluster(2, 20), "workload": {"jobs": jobs}, "faults": ONE_CRASH}


def long_queue(size):
    return tiny_jobs(size, gap=0.01)


def fault_storm(size):
    """The same job every minute, while a node fails in some way every 20 s."""
    jobs = [{"name": f"j{number}", "submit": f"{number}min", **sort(4, task_time="10s")}
            for number in range(30 * size)]
    faults = [{"kind": kind, "target": "any-node", "every": {"dist": "exponential", "mean": "100s"},
               "duration": "40s", **extra}
              for kind, extra in (("crash", {}), ("kill", {}), ("hang", {}), ("partition", {}),
                                  ("slow", {"factor": 0.3}))]
    return {"cluster": cluster(4, 25), "workload": {"jobs": jobs}, "faults": faults}
