"""A measured Spark run as a scenario: a chain of stages whose tasks take as long as they slept."""

from validation.faults import fault


def scenario(run):
    cluster = run["cluster"]
    stages = []
    for number, (sleeps, seen) in enumerate(zip(run["workload"]["task_sleep_s"], run["observed"]["stages"])):
        stages.append({
            "name": f"stage{number}",
            "task_time": [f"{sleep}s" for sleep in sleeps],
            "output": f"{seen['shuffle_write_bytes']}B",
            **({"from": [f"stage{number - 1}"], "blocking": True} if number else {}),
        })
    config = {"spark.shuffle.service.enabled": cluster["external_shuffle_service"], **run["config"]}
    return {
        "cluster": {
            "nodes_per_rack": cluster["workers"],
            "spares": cluster["spare_workers"],
            "node": {"cores": cluster["executors_per_worker"] * cluster["cores_per_executor"]},
        },
        "workload": {"stages": stages},
        "faults": [fault(failure, failure["replacement_executor_s"]) for failure in run["failures"]],
        "strategies": {"spark": {"engine": "spark", "config": config}},
    }
