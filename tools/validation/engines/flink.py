"""A measured Flink run as a scenario: a source and a paced counter with keyed state, joined by a shuffle."""

from validation.faults import fault

RECOVERY_KEYS = ("heartbeat.", "restart-strategy.", "execution.checkpointing.interval", "taskmanager.memory.segment-size")


def back_at(failure, run):
    """When the process thawed, or a new one registered in its place."""
    times = [event.get("registered_s", event["at_s"]) for event in run.get("other_events", [])]
    return min((time for time in times if time > failure["at_s"]), default=None)


def scenario(run):
    work = run["workload"]
    width = work["parallelism"]
    # Each signal went to a TaskManager in use. Here those are the first nodes, and the others are spares.
    faults = [fault({**failure, "node": str(number)}, back_at(failure, run)) for number, failure in enumerate(run["failures"])]
    return {
        "cluster": {
            "nodes_per_rack": width,
            "spares": run["cluster"]["taskmanagers"] - width,
            "node": {"cores": run["cluster"]["slots_per_taskmanager"]},
            "storage": {"kind": "external"},
        },
        "workload": {"stages": [
            {"name": "source", "tasks": width, "task_time": "0s",
             "output": f"{work['records'] * work['record_payload_bytes']}B"},
            {"name": "count", "from": ["source"], "tasks": width,
             "task_time": f"{work['records'] * work['record_cost_s'] / width}s",
             "state": f"{work['keys'] * work['state_bytes_per_key']}B"},
        ]},
        "faults": faults,
        "strategies": {"flink": {"engine": "flink", "config": {
            key: value for key, value in run["config"].items() if key.startswith(RECOVERY_KEYS)}}},
    }
