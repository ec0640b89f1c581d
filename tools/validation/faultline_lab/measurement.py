"""Runs a driver's cases until each has enough valid records."""

import contextlib
import fcntl
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from .cpu import CpuCounters, measure_cpu_use
from .driver import Case, Driver, Json
from .process import LabError, run_command, wait_until
from .records import Record, RecordFile
from .simulator import Simulator
from .testbed import Testbed

MAX_START_CPU_USE = 0.5
MAX_REJECTED_RUNS = 3  # per case


@dataclass(frozen=True)
class Measurement:
    driver: Driver
    testbed: Testbed
    simulator: Simulator
    records: RecordFile
    startup_lock: Path

    def run_trial(self, case: Case, is_advised: bool) -> None:
        """Runs `case` once, regardless of the machine's load, and prints the record."""
        record = self._run_case(case, is_advised, is_timed=False)
        self.records.append_record(record)
        print(json.dumps(asdict(record)), flush=True)

    def complete_cases(self, cases: Sequence[Case], repeat_count: int, is_advised: bool) -> None:
        """Clean cases run first, since they calibrate the predictions of the others."""
        clean_cases = [case for case in cases if not case.faults]
        for group in (clean_cases, [case for case in cases if case.faults]):
            for valid_count in range(1, repeat_count + 1):
                for case in group:
                    self._complete_case(case, valid_count, is_advised)

    def _complete_case(self, case: Case, valid_count: int, is_advised: bool) -> None:
        rejected_count = 0
        while len(self.records.list_valid_records(case.name, is_advised)) < valid_count:
            if rejected_count == MAX_REJECTED_RUNS:
                raise LabError(f"{case.name}: the CPU use exceeded its limit in {rejected_count} consecutive runs")
            record = self._run_case(case, is_advised, is_timed=True)
            self.records.append_record(record)
            rejected_count += not record.is_valid
            print(
                f"{self.driver.name} {case.name}: {record.observation.outcome}, {record.observation.value_s:.1f} s; "
                f"predicted {record.first_prediction.mean_s:.1f} s; CPU use {record.cpu_use:.0%}",
                flush=True,
            )

    def _apply_advice(self, scenario: Json) -> str:
        """Sets the tuned values in `scenario`, and returns their snippet."""
        if not self.driver.advice:
            raise LabError(f"the driver {self.driver.name} defines no advice")
        [tuning] = self.simulator.tune_scenario(scenario, self.driver.advice.tune_arguments)["strategies"].values()
        if len(tuning["snippets"]) != 1:
            raise LabError(f"expected a snippet for one file from tune, got {tuning['snippets']}")
        [strategy] = scenario["strategies"].values()
        strategy["config"] = strategy.get("config", {}) | tuning["set"]
        return str(*tuning["snippets"].values())

    @contextlib.contextmanager
    def _lock_startup(self, is_timed: bool) -> Iterator[None]:
        """Concurrent labs start their processes one at a time, and only on a quiet machine."""
        with self.startup_lock.open("w") as lock_file:
            if is_timed:
                fcntl.flock(lock_file, fcntl.LOCK_EX)
                wait_until(lambda: measure_cpu_use(1) < MAX_START_CPU_USE, "the CPU use to fall", timeout_s=900)
            yield

    def _run_case(self, case: Case, is_advised: bool, is_timed: bool) -> Record:
        scenario = self.driver.build_scenario(case, self.records.list_clean_runs())
        snippet = self._apply_advice(scenario) if is_advised else None
        prediction = self.simulator.predict_metric(scenario, self.driver.metric)
        commit = run_command("git", "rev-parse", "--short", "HEAD", directory=Path(__file__).parent).strip()
        self.testbed.repair_hosts(case.has_static_arp)
        with self._lock_startup(is_timed):
            self.driver.prepare_run(self.testbed, case, snippet)
        started_at = datetime.now(UTC).isoformat(timespec="seconds")
        counters = CpuCounters.read_now()
        observation = self.driver.measure_run(self.testbed, case)
        cpu_use = round(counters.compute_use_since(), 3)
        release = self.driver.release
        return Record(case.name, release, started_at, commit, prediction, observation, cpu_use, not is_timed, snippet)
