"""Compares the runs that were measured outside the lab with the simulator, as Markdown."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean

from ..driver import Json, Outcome
from ..simulator import Simulator
from . import hadoop, network

NEAREST_RUN_SHARE = 0.05

type Predictor = Callable[[Simulator, Json, Json], tuple[float, float]]


def predict_completion(simulator: Simulator, run: Json, scenario: Json) -> tuple[float, float]:
    """Returns the measured and the predicted time (the mean over several jobs). A wrong outcome predicts infinity."""
    observed = run["observed"]
    job_times_s = [job["end_s"] - job["submit_s"] for job in observed["jobs"] if "submit_s" in job]
    has_several_jobs = len(job_times_s) > 1
    measured_s = mean(job_times_s) if has_several_jobs else observed["wall_s"]
    prediction = simulator.predict_metric(scenario, "job_latency_s" if has_several_jobs else "completion_s")
    has_same_outcome = (prediction.outcome == Outcome.SUCCEEDED) == (observed["outcome"] == "finished")
    return measured_s, prediction.mean_s if has_same_outcome else float("inf")


def predict_lag(simulator: Simulator, run: Json, scenario: Json) -> tuple[float, float]:
    """One real run has one checkpoint phase, so the prediction is over the runs that lost about as much work."""
    observed, workload = run["observed"], run["workload"]
    rows = simulator.list_runs(scenario)
    for failure in run["failures"]:
        [restored] = (entry for entry in observed["checkpoints"] if entry["id"] == failure["restored_checkpoint"])
        lost_work_s = (failure["at_s"] - restored["trigger_s"]) * workload["rate_per_s"] * workload["record_cost_s"]
        rows.sort(key=lambda row: abs(float(row["lost_work_s"]) - lost_work_s))
        rows = rows[: max(1, round(len(rows) * NEAREST_RUN_SHARE))]
    measured_s = max(lag_s or 0 for lag_s in observed["lag_by_second_s"][: workload["duration_s"]])
    return measured_s, mean(float(row["max_lag_s"]) for row in rows)


def print_runs(title: str, pairs: Sequence[tuple[Json, Json]], predict: Predictor, simulator: Simulator) -> list[float]:
    """Returns the absolute error of each run with a failure."""
    print(f"### {title}\n\n| Run | Measured, s | Predicted, s | Error |\n|---|--:|--:|--:|")
    errors = []
    for run, scenario in pairs:
        if run["observed"]["outcome"] == "timed out":
            continue
        measured_s, predicted_s = predict(simulator, run, scenario)
        error = predicted_s / measured_s - 1
        errors += [abs(error)] if run["failures"] else []
        print(f"| `{run['id']}` | {measured_s:.1f} | {predicted_s:.1f} | {error:+.1%} |")
    return errors


ENGINES = {
    "hadoop": ("Hadoop 1.2.1, completion time", "hadoop", hadoop.build_scenarios, predict_completion),
    "spark": ("Spark, completion time", "network", network.build_spark_scenarios, predict_completion),
    "flink": ("Flink, maximum lag", "network", network.build_flink_scenarios, predict_lag),
}


def compare_shared_runs(directory: Path, engine: str, simulator: Simulator, tolerance: float) -> bool:
    title, subdirectory, build_scenarios, predict = ENGINES[engine]
    errors = print_runs(title, build_scenarios(directory / subdirectory), predict, simulator)
    is_within_tolerance = mean(errors) <= tolerance
    verdict = "" if is_within_tolerance else " (missed)"
    print(f"\nMean error of the {len(errors)} runs with a failure: {mean(errors):.1%}{verdict}.\n")
    return is_within_tolerance
