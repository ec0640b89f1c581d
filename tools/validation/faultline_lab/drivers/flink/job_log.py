"""One job's events, from the JobManager's log."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...driver import Json
from ...process import wait_until

TASK_TRANSITION = re.compile(
    r"^(\d+) INFO +\w+ (?:Source: )?(\w+).* \((\d+)/\d+\) \(\w+\) switched from \w+ to (\w+)(?:.*\n[\w.]*\.(\w+))?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class TaskEvent:
    unix_s: float
    stage: str
    subtask: int
    state: str
    exception_name: str  # empty unless the task failed


class LogTail:
    """The text that is appended to a log after this object's creation."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._start_offset = path.stat().st_size

    def read_text(self) -> str:
        with self._path.open("rb") as file:
            file.seek(self._start_offset)
            return file.read().decode(errors="replace")


class JobLog(LogTail):
    def list_times(self, message_pattern: str) -> list[float]:
        """Returns the Unix time of each message that begins with `message_pattern`."""
        matches = re.finditer(rf"^(\d+) \w+ +\w+ {message_pattern}", self.read_text(), re.MULTILINE)
        return [int(match[1]) / 1000 for match in matches]

    def wait_for_message(self, message_pattern: str, timeout_s: float, interval_s: float = 0.5) -> float:
        description = f"{message_pattern!r} in {self._path}"
        return wait_until(lambda: self.list_times(message_pattern), description, timeout_s, interval_s)[0]

    def list_task_events(self, state: str, stage: str | None = None) -> list[TaskEvent]:
        events = (
            TaskEvent(int(time_ms) / 1000, name, int(subtask), new_state, exception_name)
            for time_ms, name, subtask, new_state, exception_name in TASK_TRANSITION.findall(self.read_text())
        )
        return [event for event in events if event.state == state and stage in {None, event.stage}]

    def summarize_failures(self, origin_unix_s: float) -> Json:
        """Empty if no task or checkpoint failed."""
        restart_times = self.list_times(r"Job \w+ \(\w+\) switched from state \w+ to RESTARTING")
        if not restart_times:
            return {}
        return {
            "restarts_at_s": [round(unix_s - origin_unix_s, 1) for unix_s in restart_times],
            "task_exceptions": sorted({event.exception_name for event in self.list_task_events("FAILED")}),
        }
