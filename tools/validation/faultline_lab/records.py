"""The recorded runs: one JSON Lines file per driver, to which runs are only appended."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .cpu import MAX_CPU_USE
from .driver import Driver, Observation, Outcome
from .process import LabError
from .simulator import Prediction


@dataclass(frozen=True)
class Record:
    case_name: str
    release: str
    started_at: str
    simulator_commit: str
    first_prediction: Prediction  # made before the run
    observation: Observation
    cpu_use: float
    is_trial: bool  # made while the driver was developed, regardless of the machine's load
    snippet: str | None = None  # the advice that the run applied

    @property
    def is_valid(self) -> bool:
        return not self.is_trial and self.cpu_use <= MAX_CPU_USE


class RecordFile:
    def __init__(self, results_directory: Path, driver: Driver) -> None:
        self._path = results_directory / f"{driver.name}.jsonl"
        self._driver = driver

    def read_records(self) -> list[Record]:
        lines = self._path.read_text(encoding="utf-8-sig").splitlines() if self._path.exists() else []
        return [self._parse_record(line, number) for number, line in enumerate(lines, 1) if line.strip()]

    def _parse_record(self, line: str, line_number: int) -> Record:
        try:
            fields = json.loads(line)
            for name, kind in (("first_prediction", Prediction), ("observation", Observation)):
                fields[name] = kind(**fields[name] | {"outcome": Outcome(fields[name]["outcome"])})
            return Record(**fields)
        except (KeyError, TypeError, ValueError) as error:
            raise LabError(f"{self._path}:{line_number}: invalid record: {error!r}") from error

    def list_valid_records(self, case_name: str, is_advised: bool = False) -> list[Record]:
        return [
            record
            for record in self.read_records()
            if record.is_valid and record.case_name == case_name and (record.snippet is not None) == is_advised
        ]

    def get_earliest_prediction(self, case_name: str) -> Prediction:
        """The prediction that preceded every real run of the case, trials and rejected runs included."""
        return next(record.first_prediction for record in self.read_records() if record.case_name == case_name)

    def list_clean_runs(self) -> list[Observation]:
        """Trials are used only while there is no valid run."""
        clean_names = {case.name for case in self._driver.cases if not case.faults}
        records = [record for record in self.read_records() if record.case_name in clean_names]
        return [record.observation for record in [record for record in records if record.is_valid] or records]

    def append_record(self, record: Record) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(record)) + "\n")
