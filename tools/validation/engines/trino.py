"""A measured Trino run as a scenario: a scan whose splits take as long as they slept, and a final count."""

import re

from validation.faults import fault


def scenario(run):
    cluster, workload, settings = run["cluster"], run["workload"], run["config"]
    if "split_s" not in workload:  # It was not paced, so its time says more of the machine than of Trino.
        return None
    config = {"trino.version": "434", **settings["all"], **settings["coordinator"], **settings["worker"], **settings["session"]}
    config["exchange-manager.name"] = settings["exchange_manager"].split(",")[0]
    if heap := re.search(r"(\d+ [MG]B) heaps", run["jvm"]):
        config["trino.worker.heap"] = heap[1]
    return {
        "cluster": {
            "nodes_per_rack": cluster["workers"],
            "spares": cluster["spare_workers"],
            "node": {"cores": cluster["concurrent_splits_per_worker"]},
        },
        "workload": {"stages": [
            {"name": "scan", "tasks": workload["splits"], "task_time": f"{workload['split_s']}s"},
            {"name": "count", "from": ["scan"], "blocking": True, "tasks": cluster["workers"], "task_time": "0s"},
        ]},
        "faults": [fault(failure) for failure in run["failures"]],
        "strategies": {"trino": {"engine": "trino", "config": config}},
    }
