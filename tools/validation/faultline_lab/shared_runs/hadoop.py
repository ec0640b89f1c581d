"""Scenarios for recorded runs of Hadoop 1.2.1: hadoop.json, and a scenario for each run in scenarios/."""

import json
from pathlib import Path
from statistics import mean

from ..driver import Json

HISTORY_KEY = "hadoop.job.history.user.location"
WRITE_TIMEOUT_KEY = "dfs.datanode.socket.write.timeout"


def _is_calibration_run(run: Json) -> bool:
    """A fault-free paced job with one wave of reduces, whose JVMs start while the maps still run."""
    workload, cluster = run["workload"], run["cluster"]
    slot_count = cluster["workers"] * cluster["reduce_slots"]
    return not run["failures"] and workload["name"] == "paced" and workload["reduces"] <= slot_count


def _compute_mean_launch_s(run: Json) -> float:
    """The mean time beyond sleeping of the attempts that run in series: setup, each wave of maps, and cleanup."""
    workload, cluster = run["workload"], run["cluster"]

    def compute_mean_duration_s(attempt_type: str) -> float:
        durations_s: list[float] = [
            attempt["end_s"] - attempt["assigned_s"]
            for attempt in run["observed"]["attempts"]
            if attempt["type"] == attempt_type and attempt["state"] == "SUCCESS"
        ]
        return mean(durations_s)

    wave_count: int = workload["maps"] // (cluster["workers"] * cluster["map_slots"])
    map_launch_s: float = compute_mean_duration_s("MAP") - workload["map_sleep_s"]
    return mean(
        [compute_mean_duration_s("JOB_SETUP"), *[map_launch_s] * wave_count, compute_mean_duration_s("JOB_CLEANUP")]
    )


def _build_scenario(path: Path, run: Json, launch_s: float) -> Json:
    scenario: Json = json.loads(path.read_text(encoding="utf-8"))
    [strategy] = scenario["strategies"].values()
    # The launch time includes all of a setup or cleanup task, but with a zero duration neither would run.
    strategy["config"] |= {"hadoop.task.launch.overhead": f"{launch_s:.2f}s", "hadoop.job.setup.overhead": "1ms"}
    if HISTORY_KEY in run["config"]:
        strategy["config"][HISTORY_KEY] = run["config"][HISTORY_KEY]
    cluster = scenario["cluster"]
    if WRITE_TIMEOUT_KEY in run["config"]:
        cluster.setdefault("storage", {})[WRITE_TIMEOUT_KEY] = run["config"][WRITE_TIMEOUT_KEY]
    cluster["unreachable_host"] = "no-route" if run["cluster"]["arp"] == "dynamic" else "drop"
    return scenario


def build_scenarios(directory: Path) -> list[tuple[Json, Json]]:
    """Returns (run, scenario) for each run that has a scenario file. Only fault-free runs calibrate the overhead."""
    runs: list[Json] = json.loads((directory / "hadoop.json").read_text(encoding="utf-8"))
    launch_s = mean(_compute_mean_launch_s(run) for run in runs if _is_calibration_run(run))
    paths = [directory / "scenarios" / f"{run['id']}.json" for run in runs]
    return [(run, _build_scenario(path, run, launch_s)) for run, path in zip(runs, paths, strict=True) if path.exists()]
