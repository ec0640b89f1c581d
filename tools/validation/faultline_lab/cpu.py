"""The machine's CPU use."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

MAX_CPU_USE = 0.7


@dataclass(frozen=True)
class CpuCounters:
    idle_ticks: int
    total_ticks: int

    @classmethod
    def read_now(cls) -> Self:
        ticks = [int(value) for value in Path("/proc/stat").read_text().split()[1:9]]
        return cls(idle_ticks=ticks[3] + ticks[4], total_ticks=sum(ticks))

    def compute_use_since(self) -> float:
        now = self.read_now()
        return 1 - (now.idle_ticks - self.idle_ticks) / max(1, now.total_ticks - self.total_ticks)


def measure_cpu_use(duration_s: float) -> float:
    counters = CpuCounters.read_now()
    time.sleep(duration_s)
    return counters.compute_use_since()
