"""The error of a shortcut against the plain way."""

from . import shapes
from .timing import results, row, table

BOTTLENECKS = {
    "cores": {},
    "NICs": {"task_time": "2s", "gib_per_node": 4, "writes": False},
    "uplinks": {"task_time": "2s", "gib_per_node": 4, "uplink": "2Gbps"},
    "disks": {"task_time": "2s", "gib_per_node": 4, "nic": "10Gbps", "disk": "100MB/s"},
}


def bound_sort(racks, nic="1Gbps", disk="unlimited", uplink="unlimited", **job):
    return {"cluster": {"racks": racks, "nodes_per_rack": 10, "rack_uplink": uplink,
                        "node": {"cores": 4, "nic": nic, "disk": disk}},
            "workload": shapes.sort(10 * racks, **job)}


def transfers(bench):
    """Merged against per-pair transfers: the error in mean completion time."""
    table("Bound by", "Nodes", "Crash", "`mapreduce`", "reduces not speculated", "`checkpoint`", "`restart`")
    for name in filter(bench.wants, BOTTLENECKS):
        for racks, runs in ((2, 20), (5, 8), (10, 1))[:3 if name == "cores" else 2]:
            for crash in (False, True):
                scenario = {**bound_sort(racks, **BOTTLENECKS[name]), "runs": runs if crash else 1 + runs // 4,
                            "faults": [{"kind": "crash", "target": "r1n3", "at": "30s"}] if crash else []}

                def errors(*flags):
                    merged, plain = (results(bench.run(name, scenario, "--set", f"cluster.transfers={mode}", *flags))
                                     for mode in ("merged", "per-pair"))
                    return [f"{merged[key]['completion_s']['mean'] / plain[key]['completion_s']['mean'] - 1:+.1%}"
                            for key in merged]

                mapreduce, *pipelined = errors()
                unspeculated = errors("--set", "mapred.reduce.tasks.speculative.execution=false",
                                      "--set", "strategies.checkpoint=null", "--set", "strategies.restart=null")[0]
                row(name, racks * 10, "yes" if crash else "no", mapreduce, unspeculated, *pipelined)
