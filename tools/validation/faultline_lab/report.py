"""Compares the recorded runs with today's simulator, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from .driver import Case, Driver
from .records import Record, RecordFile
from .simulator import Prediction, Simulator

MAX_MEAN_ERROR = 0.05
MAX_CASE_ERROR = 0.15


def compute_mean_value(records: Sequence[Record]) -> float:
    return mean(record.observation.value_s for record in records)


def format_values(records: Sequence[Record]) -> str:
    return ", ".join(f"{record.observation.value_s:.1f}" for record in records)


@dataclass(frozen=True)
class CaseComparison:
    case: Case
    records: Sequence[Record]
    earliest_prediction: Prediction
    prediction: Prediction

    @property
    def error(self) -> float:
        return self.prediction.mean_s / compute_mean_value(self.records) - 1

    @property
    def first_error(self) -> float:
        """Of the prediction that preceded each valid run."""
        return mean(record.first_prediction.mean_s for record in self.records) / compute_mean_value(self.records) - 1

    @property
    def earliest_error(self) -> float:
        """Of the prediction that preceded all runs of the case, trials included."""
        return self.earliest_prediction.mean_s / compute_mean_value(self.records) - 1

    @property
    def is_within_tolerance(self) -> bool:
        has_same_outcome = all(record.observation.outcome == self.prediction.outcome for record in self.records)
        return has_same_outcome and abs(self.error) <= MAX_CASE_ERROR

    def format_row(self) -> str:
        outcomes = " or ".join(sorted({record.observation.outcome for record in self.records}))
        prediction = self.prediction
        cells = (
            f"`{self.case.name}`: {self.case.description}",
            outcomes,
            format_values(self.records),
            f"{max(record.cpu_use for record in self.records):.0%}",
            f"{self.earliest_error:+.1%}",
            f"{self.first_error:+.1%}",
            f"{prediction.mean_s:.1f} ({prediction.min_s:.1f} to {prediction.max_s:.1f})",
            f"{self.error:+.1%}" + ("" if self.is_within_tolerance else f" (missed; predicted {prediction.outcome})"),
        )
        return f"| {' | '.join(cells)} |"


def print_advice(driver: Driver, record_file: RecordFile) -> None:
    if not driver.advice:
        return
    before, after = (record_file.list_valid_records(driver.advice.case_name, flag) for flag in (False, True))
    if before and after:
        predicted_s = mean(record.first_prediction.mean_s for record in after)
        print(f"With the snippet from `tune`, `{driver.advice.case_name}` went from {format_values(before)} s", end=" ")
        print(f"to {format_values(after)} s. The prediction was {predicted_s:.1f} s.\n")


def compare_driver(driver: Driver, record_file: RecordFile, simulator: Simulator) -> bool:
    """Prints the driver's table, and returns whether every error is within its tolerance."""
    clean_runs = record_file.list_clean_runs()
    comparisons = [
        CaseComparison(
            case,
            records,
            record_file.get_earliest_prediction(case.name),
            simulator.predict_metric(driver.build_scenario(case, clean_runs), driver.metric),
        )
        for case in driver.cases
        if (records := record_file.list_valid_records(case.name))
    ]
    print(f"### `{driver.name}`: {driver.release}, `{driver.metric}`\n")
    if not comparisons:
        print("No valid run is recorded.\n")
        return True
    print("| Case | Outcome | Measured, s | CPU | Before any trial | Before the run | Predicted now (range) | Error |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    print(*(comparison.format_row() for comparison in comparisons), sep="\n", end="\n\n")
    failures = [comparison for comparison in comparisons if comparison.case.faults]
    mean_error = mean(abs(comparison.error) for comparison in failures) if failures else 0
    if failures:
        first_error = mean(abs(comparison.first_error) for comparison in failures)
        verdict = "" if mean_error <= MAX_MEAN_ERROR else " (missed)"
        print(f"Mean error of the cases with a fault: {mean_error:.1%}{verdict}; before the runs, {first_error:.1%}.\n")
    print_advice(driver, record_file)
    return mean_error <= MAX_MEAN_ERROR and all(comparison.is_within_tolerance for comparison in comparisons)
