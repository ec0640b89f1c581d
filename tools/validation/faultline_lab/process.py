"""Subprocess calls and polling."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path


class LabError(Exception):
    """An installation, a run or a simulation failed."""


def run_command(*arguments: str | Path, directory: Path | None = None, input_text: str = "") -> str:
    """Returns the command's standard output."""
    result = subprocess.run(arguments, cwd=directory, input=input_text, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        output = (result.stdout + result.stderr)[-3000:]
        raise LabError(f"{' '.join(map(str, arguments))[:300]} exited with status {result.returncode}:\n{output}")
    return result.stdout


def wait_until[T](probe: Callable[[], T | None], description: str, timeout_s: float, interval_s: float = 0.25) -> T:
    """Returns the first true value of `probe`. An OSError, as from a server that is starting, counts as false."""
    deadline = time.monotonic() + timeout_s
    last_error = ""
    while time.monotonic() < deadline:
        try:
            if value := probe():
                return value
        except OSError as error:
            last_error = f"; last error: {error}"
        time.sleep(interval_s)
    raise LabError(f"timeout of {timeout_s} s while waiting for {description}{last_error}")


def sleep_until(unix_time_s: float) -> None:
    time.sleep(max(0, unix_time_s - time.time()))
