"""Injects a case's faults at their times."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from .driver import Fault
from .process import LabError
from .testbed import Testbed

type FaultAction = Callable[[Fault], None]


class FaultInjector:
    """A context manager around the measured job. On exit it raises LabError if a fault was not injected.

    `kill` and `hang` signal the processes that match `process_pattern`. `restart` repairs a `crash` or a `kill`.
    `inject_other` injects any other kind.
    """

    def __init__(
        self,
        testbed: Testbed,
        faults: Sequence[Fault],
        start_unix_s: float,
        process_pattern: str,
        restart: FaultAction | None = None,
        inject_other: FaultAction | None = None,
    ) -> None:
        self._testbed = testbed
        self._start_unix_s = start_unix_s
        self._process_pattern = process_pattern
        self._restart = restart
        self._inject_other = inject_other
        self._job_ended = threading.Event()
        self._executor = ThreadPoolExecutor(max(1, len(faults)))
        self._futures: list[Future[None]] = [self._executor.submit(self._run_fault, fault) for fault in faults]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._job_ended.set()
        self._executor.shutdown()
        if error_type is None:
            for future in self._futures:
                future.result()

    def _wait_for_offset(self, offset_s: float) -> bool:
        """Returns false if the job ended first."""
        return not self._job_ended.wait(max(0, self._start_unix_s + offset_s - time.time()))

    def _signal_engine(self, fault: Fault, signal_number: signal.Signals) -> None:
        process_ids = self._testbed.list_processes(fault.host, self._process_pattern)
        if not process_ids and signal_number != signal.SIGCONT:
            raise LabError(f"no process on {fault.host} matches {self._process_pattern!r} at {fault.at_s} s")
        self._testbed.send_signal(process_ids, signal_number)

    def _run_fault(self, fault: Fault) -> None:
        if not self._wait_for_offset(fault.at_s):
            raise LabError(f"the job ended before the {fault.kind} at {fault.at_s} s")
        self._inject_fault(fault)
        if fault.duration_s is not None and self._wait_for_offset(fault.at_s + fault.duration_s):
            self._repair_fault(fault)

    def _inject_fault(self, fault: Fault) -> None:
        match fault.kind:
            case "crash":
                self._testbed.crash_host(fault.host)
            case "kill":
                self._signal_engine(fault, signal.SIGKILL)
            case "hang":
                self._signal_engine(fault, signal.SIGSTOP)
            case "partition":
                self._testbed.set_connected(fault.host, False)
            case _ if self._inject_other:
                self._inject_other(fault)
            case _:
                raise LabError(f"inject_other is required for a fault of kind {fault.kind}")

    def _repair_fault(self, fault: Fault) -> None:
        self._testbed.set_connected(fault.host, True)
        if fault.kind == "hang":
            self._signal_engine(fault, signal.SIGCONT)
        elif fault.kind in {"crash", "kill"} and self._restart:
            self._restart(fault)
