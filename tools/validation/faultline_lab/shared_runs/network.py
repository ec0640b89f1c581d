"""Spark and Flink runs over rate-limited links, each with a scenario file that has the default overheads."""

import json
from collections.abc import Iterator
from pathlib import Path

from ..driver import Json

MIGRATION_INTERVAL_KEY = "spark.storage.decommission.replicationReattemptInterval"


def read_runs(directory: Path, engine: str) -> Iterator[tuple[Json, Json]]:
    for run in json.loads((directory / f"{engine}.json").read_text()):
        scenario_file = directory / "scenarios" / f"{run['id']}.json"
        if scenario_file.exists():
            scenario = json.loads(scenario_file.read_text())
            scenario["cluster"]["unreachable_host"] = "drop" if run["cluster"].get("static_arp") else "no-route"
            scenario["strategies"][engine]["config"][f"{engine}.version"] = run["version"]
            yield run, scenario


def build_spark_scenarios(directory: Path) -> list[tuple[Json, Json]]:
    """Each run gets its own mean task overhead, which depended on the machine's load."""
    pairs = list(read_runs(directory, "spark"))
    for run, scenario in pairs:
        samples = [(stage["mean_overhead_s"], stage["ends"]["Success"]) for stage in run["observed"]["stages"]]
        overhead_s = sum(mean_s * count for mean_s, count in samples) / sum(count for _, count in samples)
        config = scenario["strategies"]["spark"]["config"]
        config |= {"spark.task.overhead": f"{overhead_s:.3f}s", "spark.stage.overhead": "0s"}
        if MIGRATION_INTERVAL_KEY in run["config"]:
            config[MIGRATION_INTERVAL_KEY] = run["config"][MIGRATION_INTERVAL_KEY]
    return pairs


def build_flink_scenarios(directory: Path) -> list[tuple[Json, Json]]:
    return list(read_runs(directory, "flink"))
