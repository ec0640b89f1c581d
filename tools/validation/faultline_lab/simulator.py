"""Predictions and advice from the faultline command."""

import csv
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .driver import Json, Outcome
from .process import run_command


@dataclass(frozen=True)
class Prediction:
    outcome: Outcome  # that of the majority of the runs
    success_share: float
    mean_s: float
    min_s: float
    max_s: float


@dataclass(frozen=True)
class Simulator:
    program: Path
    run_count: int

    def _run_scenario(self, scenario: Json, subcommand: str, *arguments: str) -> Json:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump({"runs": self.run_count, "sampling": "plain", **scenario}, file)
            file.flush()
            output: Json = json.loads(run_command(self.program, subcommand, file.name, "--json", *arguments))
        return output

    def predict_metric(self, scenario: Json, metric: str) -> Prediction:
        [result] = self._run_scenario(scenario, "run", "--jobs", "1")["strategies"].values()
        success_share = result["succeeded"] / result["runs"]
        outcome = Outcome.SUCCEEDED if success_share >= 0.5 else Outcome.FAILED
        scale = 1.0
        if outcome == Outcome.FAILED:  # there is no completion time, but the nodes are paid for until the job ends
            cluster = scenario["cluster"]
            metric, scale = "node_hours", 3600 / (cluster["nodes_per_rack"] + cluster.get("spares", 0))
        mean_s, min_s, max_s = (round(result[metric][name] * scale, 2) for name in ("mean", "min", "max"))
        return Prediction(outcome, success_share, mean_s, min_s, max_s)

    def list_runs(self, scenario: Json) -> list[dict[str, str]]:
        """Returns the metrics of each simulated run."""
        with tempfile.TemporaryDirectory() as directory:
            self._run_scenario(scenario, "run", "--jobs", "1", "--out", f"{directory}/results")
            return list(csv.DictReader(Path(directory, "results/runs.csv").read_text().splitlines()))

    def tune_scenario(self, scenario: Json, arguments: tuple[str, ...]) -> Json:
        return self._run_scenario(scenario, "tune", "--jobs", "1", *arguments)
