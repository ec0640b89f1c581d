"""Large runs, idle time, and the peer."""

import shlex

from . import shapes
from .timing import memory, results, row, seconds, table, timed

HADOOP = {"strategies": {"s": shapes.BATCH["mapreduce"]}}


def peer(bench):
    """MRSG's benchmark job, and the peer on the same."""
    command = bench.options.peer
    table("Nodes", "Faultline", "Each further run", "Makespan", *(("Peer", "Ratio", "Per further run") if command else ()))
    for nodes in (100, 400):
        scenario = {
            "cluster": {"nodes_per_rack": nodes, "node": {"cores": 4, "nic": "1Gbps", "disk": "unlimited"}},
            "workload": shapes.sort(nodes, writes=False),
            "strategies": {"s": {"engine": "mapreduce", "overheads": "none", "config": {
                "mapred.map.tasks.speculative.execution": False, "mapred.reduce.tasks.speculative.execution": False,
                "mapred.tasktracker.map.tasks.maximum": 2, "mapred.tasktracker.reduce.tasks.maximum": 2,
                "mapred.reduce.slowstart.completed.maps": 0.1}}}}
        ours = bench.run_to_the_end(f"sort {nodes}", scenario)
        further = (bench.run(f"sort {nodes}", scenario, "--runs", 21).cpu - ours.cpu) / 20
        cells = [nodes, seconds(ours), f"{further * 1000:.0f} ms", f"{results(ours)['s']['completion_s']['mean']:.0f} s"]
        if command:
            theirs = timed(shlex.split(command.format(nodes=nodes)))
            cells += [seconds(theirs), f"{theirs.cpu / ours.cpu:.0f}x", f"{theirs.cpu / further:.0f}x"]
        row(*cells)


def month_of_stream(strategy, rate):
    workload = shapes.stream(100, "30d")
    workload["stages"][0]["rate"] = rate
    return {"cluster": shapes.cluster(4, 25), "workload": workload, "faults": shapes.crashes("23.9h", "30min"),
            "strategies": {"s": strategy}}


def large_runs(swim):
    ten_crashes = [{"kind": "crash", "target": f"r{7 * number}n3", "at": f"{20 + 15 * number}s"} for number in range(10)]
    yield "4,000 nodes, 64,000 maps, 4,000 reduces, ten crashes", {
        "cluster": shapes.cluster(100), "workload": shapes.sort(4000), "faults": ten_crashes, **HADOOP}
    yield "10,000 nodes, a million tasks, one crash", {
        "cluster": shapes.cluster(250), "workload": shapes.sort(10000, gib_per_node=6, maps_per_node=99),
        "faults": shapes.ONE_CRASH, **HADOOP}
    if swim:
        yield "The SWIM trace on 600 nodes, a crash an hour", {
            "cluster": shapes.cluster(15), "workload": {"trace": str(swim.resolve())},
            "faults": shapes.crashes("1h", "30min"), **HADOOP}
    for strategy in shapes.STREAMING.values():
        yield f"A 30-day stream on 100 nodes: `{strategy['engine']}`", month_of_stream(strategy, "600000/s")
        yield "The same at another rate each hour", month_of_stream(
            strategy, [f"{360_000 + 40_000 * abs(hour - 12)}/s" for hour in range(24)])
    yield "The same with 0.6% of headroom: `flink`", month_of_stream(shapes.STREAMING["flink, stream"], "994000/s")
    yield "54 days of MPI on 2,048 nodes, a crash every 3.1 h", {
        "cluster": {"racks": 64, "nodes_per_rack": 32, "spares": 16, "node": {"cores": 1, "nic": "400Gbps"},
                    "storage": {"kind": "external", "bandwidth": "2TB/s", "per_node_bandwidth": "5GB/s"}},
        "workload": {"stages": [{"name": "train", "tasks": 2048, "task_time": "49d", "state": "6.5TB"}]},
        "faults": shapes.crashes("11135s", "4h"),
        "strategies": {"s": {"engine": "mpi", "config": {
            "mpi.checkpoint.interval": "10min", "mpi.checkpoint.overhead": "10s", "mpi.checkpoint.state": "whole",
            "mpi.restart.delay": "6min", "mpi.max.attempts": "unlimited"}}}}


def large(bench):
    """The largest runs that users bring."""
    table("Run", "Faults", "CPU", "Memory")
    for name, scenario in large_runs(bench.options.swim):
        if bench.wants(name):
            usage = bench.run_to_the_end(name, scenario)
            row(name, f"{results(usage)['s']['faults']['mean']:.0f}", seconds(usage), memory(usage))


def idle(bench):
    """Simulated time in which nothing happens."""
    def expiry(interval):
        return {**shapes.racks(1), "runs": 5, "strategies": {"s": {
            "engine": "mapreduce", "config": {"mapred.tasktracker.expiry.interval": interval}}}}

    def gap(strategy, submit):
        jobs = [{"name": "a", **shapes.sort(80)}, {"name": "b", "submit": submit, **shapes.sort(80)}]
        return {"cluster": shapes.cluster(2), "workload": {"jobs": jobs}, "faults": shapes.ONE_CRASH, "runs": 10,
                "strategies": {"s": strategy}}

    pairs = {"Expiry from 10 s to 1 h": (expiry("10s"), expiry("1h")),
             **{f"An idle day between jobs: {name}": (gap(strategy, "1h"), gap(strategy, "25h"))
                for name, strategy in shapes.BATCH.items()}}
    table("Change", "Before", "After", "More CPU")
    for name in filter(bench.wants, pairs):
        before, after = (bench.run_to_the_end(f"{name} {side}", pairs[name][side]) for side in (0, 1))
        row(name, seconds(before), seconds(after), f"{after.cpu / before.cpu - 1:+.0%}")
