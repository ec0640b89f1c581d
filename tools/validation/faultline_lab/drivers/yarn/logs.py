"""What the logs and the tasks' trace say about one job."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

from ...driver import Json
from ...testbed import MASTER


@dataclass(frozen=True)
class TraceEvent:
    unix_s: float
    attempt: str
    host: str


def read_trace(trace_file: Path, event_name: str) -> list[TraceEvent]:
    rows = [line.split() for line in trace_file.read_text().splitlines()]
    return [TraceEvent(int(row[0]) / 1000, row[2], row[3]) for row in rows if len(row) == 4 and row[1] == event_name]


def find_log_times(log: str, pattern: str) -> dict[str, float]:
    """Returns the Unix time of the first line for each value of the only group of `pattern`."""
    times: dict[str, float] = {}
    for timestamp, key in re.findall(rf"^(\d{{4}}-\S+ \S+) .*?{pattern}", log, re.MULTILINE):
        times.setdefault(key, datetime.fromisoformat(timestamp).replace(tzinfo=UTC).timestamp())
    return times


class JobLogs:
    def __init__(self, directory: Path, application_id: str) -> None:
        logs = {
            file: file.read_text(errors="replace")
            for file in sorted(directory.glob(f"*/logs/{application_id}/*/syslog*"))
        }
        master_logs = [text for file, text in logs.items() if file.is_relative_to(directory / MASTER)]
        self._master_count = len(master_logs)
        self._master_log = "".join(master_logs)
        self._task_log = "".join(text for file, text in logs.items() if not file.is_relative_to(directory / MASTER))

    def _find_transitions(self, task_type: str, state: str) -> dict[str, float]:
        """`task_type` and `state` are patterns. Returns the time at which each attempt entered the state."""
        pattern = rf"(attempt_\d+_\d+_{task_type}_\S+) TaskAttempt Transitioned from (?!NEW)\w+ to (?:{state})$"
        return find_log_times(self._master_log, pattern)

    def count_events(self) -> dict[str, int]:
        """Counts of zero are omitted."""
        counts = {
            "application_masters": self._master_count,
            "map_attempts": len(self._find_transitions("m", "ASSIGNED")),
            "reduce_attempts": len(self._find_transitions("r", "ASSIGNED")),
            "failed_attempts": len(self._find_transitions("[mr]", "FAILED")),
            "killed_attempts": len(self._find_transitions("[mr]", "KILLED")),
            "speculative_attempts": self._master_log.count("addSpeculativeAttempt"),
            "maps_failed_by_fetches": self._master_log.count("Too many fetch-failures"),
            "failed_fetches": len(re.findall(r"Fetcher: Failed to (?:connect to|shuffle output)", self._task_log)),
            "aborted_shuffles": len(re.findall(r"Exception running child.*ShuffleError", self._task_log)),
            "pipeline_recoveries": self._task_log.count("Error Recovery for"),
        }
        return {name: count for name, count in counts.items() if count}

    def measure_overheads(self, trace_file: Path, start_unix_s: float, end_unix_s: float, map_s: float) -> Json:
        """Returns seconds by the simulator's key. The run must be free of faults."""
        first_request = min(find_log_times(self._master_log, r"applicationId=(\S+): ask=").values())
        assigned = self._find_transitions("m", "ASSIGNED")
        succeeded = self._find_transitions("[mr]", "SUCCESS_FINISHING_CONTAINER")
        write_ends = read_trace(trace_file, "write_end")
        overheads = {
            "yarn.am.start.overhead": first_request - start_unix_s,
            "hadoop.task.launch.overhead": mean(succeeded[attempt] - assigned[attempt] for attempt in assigned) - map_s,
            "hadoop.task.commit.overhead": mean(succeeded[event.attempt] - event.unix_s for event in write_ends),
            "yarn.job.commit.overhead": end_unix_s - max(succeeded.values()),
        }
        return {key: round(value_s, 2) for key, value_s in overheads.items()}
