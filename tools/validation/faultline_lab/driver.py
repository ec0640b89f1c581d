"""The interface between the lab and one real engine."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from . import drivers
from .testbed import Testbed

type Json = dict[str, Any]
type Settings = Mapping[str, str | int | float | bool]


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"


@dataclass(frozen=True)
class Fault:
    """A fault, with the `kind` that it has in a scenario. Times are from the start of the measured job."""

    kind: str
    host: str
    at_s: float
    duration_s: float | None = None

    def to_scenario(self, extra_duration_s: float = 0) -> Json:
        """`extra_duration_s` is the time from a repair until the restarted process serves."""
        entry: Json = {"kind": self.kind, "target": self.host, "at": f"{self.at_s}s"}
        if self.duration_s is not None:
            entry["duration"] = f"{self.duration_s + extra_duration_s:.3f}s"
        return entry


@dataclass(frozen=True)
class Case:
    name: str
    description: str
    faults: tuple[Fault, ...] = ()
    settings: Settings = field(default_factory=dict)  # the engine's own keys, for the real run and the scenario
    has_static_arp: bool = True  # cluster.unreachable_host is `drop` if true, else `no-route`


@dataclass(frozen=True)
class Observation:
    outcome: Outcome
    value_s: float  # the driver's metric, or the time until the job failed
    details: Json  # calibration inputs, and the evidence that each fault took effect


@dataclass(frozen=True)
class Advice:
    """A recommendation to confirm: `faultline tune` runs on the scenario of the case named `case_name`."""

    case_name: str
    tune_arguments: tuple[str, ...]


class Driver(ABC):
    """Installs and runs one engine, and describes the same cases to the simulator."""

    name: str
    installation_name: str  # drivers of one system share an installation
    release: str
    metric = "completion_s"  # the RESULT field that Observation.value_s measures
    worker_count = 3
    worker_rate_mbit = 40
    master_rate_mbit = 100
    cases: Sequence[Case]
    advice: Advice | None = None

    @abstractmethod
    def install(self, directory: Path) -> None:
        """Installs the engine and compiles its job into `directory`. A repeated call is cheap."""

    @abstractmethod
    def prepare_run(self, testbed: Testbed, case: Case, snippet: str | None) -> None:
        """Starts and warms up whatever is not running. Processes of earlier runs may be reused.

        `snippet` is the output of `faultline tune`, to be put verbatim into the engine's configuration file.
        """

    @abstractmethod
    def measure_run(self, testbed: Testbed, case: Case) -> Observation:
        """Runs the job, injects the faults, and raises LabError if the result is wrong or a fault had no effect."""

    @abstractmethod
    def build_scenario(self, case: Case, clean_runs: Sequence[Observation]) -> Json:
        """Returns a scenario with one strategy. Only `clean_runs`, which may be empty, calibrate it."""

    def get_payload_rate(self, rate_mbit: int | None = None) -> str:
        """Returns a link's TCP payload rate: 1448 bytes of each frame of 1514."""
        return f"{(rate_mbit or self.worker_rate_mbit) * 1448 / 1514:.3f}Mbps"


def load_drivers() -> dict[str, Driver]:
    modules = (
        importlib.import_module(f"{drivers.__name__}.{module.name}")
        for module in pkgutil.iter_modules(drivers.__path__)
    )
    return {driver.name: driver for module in modules for driver in module.DRIVERS}
