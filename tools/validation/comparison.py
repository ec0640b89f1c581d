"""One measured run beside its prediction, and the tolerances between them."""

from dataclasses import dataclass
from statistics import mean

MEAN_TOLERANCE = 0.07
LEAST_SLACK_S = 3
TIME_SLACK = 0.07
LOST_WORK_SLACK = 0.2


@dataclass
class Spread:
    mean: float
    low: float
    high: float

    @staticmethod
    def of(metric, factor=1):
        return Spread(*(metric[statistic] * factor for statistic in ("mean", "min", "max")))

    def holds(self, value, slack):
        return self.low - max(LEAST_SLACK_S, self.low * slack) <= value <= self.high + max(LEAST_SLACK_S, self.high * slack)

    def __str__(self):
        return f"{self.mean:.1f} ({self.low:.1f} to {self.high:.1f})"


@dataclass
class Prediction:
    outcome: str
    time: Spread
    lost_work: Spread

    @staticmethod
    def of(result, cluster):
        outcomes = {result["succeeded"]: "finished", result["failed"]: "failed", result["stuck"]: "stuck"}
        outcome = outcomes.get(result["runs"], "mixed")
        # A job that does not finish has no completion time, but its nodes are paid for until it ends.
        nodes = cluster["nodes_per_rack"] + cluster.get("spares", 0)
        time = Spread.of(result["completion_s"]) if outcome == "finished" else Spread.of(result["node_hours"], 3600 / nodes)
        return Prediction(outcome, time, Spread.of(result["lost_work_s"]))


@dataclass
class Comparison:
    name: str
    has_failure: bool
    outcome: str
    time: float
    lost_work: float | None
    prediction: Prediction

    @staticmethod
    def of(run, prediction):
        seen = run["observed"]
        return Comparison(run["id"], bool(run["failures"]), seen["outcome"], seen["wall_s"], seen.get("lost_work_s"), prediction)

    @property
    def error(self):
        return self.prediction.time.mean / self.time - 1

    @property
    def misses(self):
        checks = {
            "outcome": self.prediction.outcome == self.outcome,
            "time": self.prediction.time.holds(self.time, TIME_SLACK),
            "lost work": self.lost_work is None or self.prediction.lost_work.holds(self.lost_work, LOST_WORK_SLACK),
        }
        return [name for name, passed in checks.items() if not passed]


def mean_error(comparisons):
    errors = [abs(row.error) for row in comparisons if row.has_failure]
    return mean(errors) if errors else None
