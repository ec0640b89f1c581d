"""The source and the sink of the Storm job: a partitioned log with committed offsets, on the master host."""

import contextlib
import math
import socketserver
import struct
import threading
import time
from dataclasses import dataclass, field
from enum import IntEnum

from ...process import sleep_until

BROKER_PORT = 7000
POLL_TIMEOUT_S = 0.2
REQUEST = struct.Struct(">iiq")  # verb, partition, offset
RESPONSE = struct.Struct(">qqi")  # offset, end offset, payload size


class Verb(IntEnum):
    OPEN = 0
    FETCH = 1
    COMMIT = 2
    WRITE = 3


@dataclass(frozen=True)
class Workload:
    partition_rate: int  # records per second
    record_bytes: int
    duration_s: int

    @property
    def record_count(self) -> int:
        """Per partition."""
        return self.partition_rate * self.duration_s


@dataclass(frozen=True)
class Segment:
    """The records that one run appends to each partition, and the times at which the sink received them."""

    workload: Workload
    first_offset: int
    start_unix_s: float
    writes: list[tuple[int, int, float]] = field(default_factory=list)  # partition, offset, Unix time

    @property
    def end_offset(self) -> int:
        return self.first_offset + self.workload.record_count

    def get_arrival_time(self, offset: int) -> float:
        return self.start_unix_s + (offset - self.first_offset) / self.workload.partition_rate

    def get_current_end_offset(self) -> int:
        arrived_count = math.floor((time.time() - self.start_unix_s) * self.workload.partition_rate) + 1
        return min(self.first_offset + arrived_count, self.end_offset)

    def count_distinct_writes(self) -> int:
        return len({(partition, offset) for partition, offset, _ in self.writes})

    def compute_max_lag(self) -> float:
        """A record lags until it is processed for the last time. Lag is observed only while records arrive."""
        end_unix_s = self.start_unix_s + self.workload.duration_s
        return max(min(unix_s, end_unix_s) - self.get_arrival_time(offset) for _, offset, unix_s in self.writes)


class Broker(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, address: str, partition_count: int) -> None:
        super().__init__((address, BROKER_PORT), BrokerRequestHandler)
        self.segment = Segment(Workload(1, 0, 0), 0, time.time())
        self.committed_offsets = [0] * partition_count
        self.openings: list[tuple[int, str, float]] = []  # a spout's partition, address and Unix time
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def append_segment(self, workload: Workload) -> Segment:
        self.segment = Segment(workload, self.segment.end_offset, time.time())
        return self.segment

    def is_fully_committed(self) -> bool:
        return min(self.committed_offsets) == self.segment.end_offset


class BrokerRequestHandler(socketserver.StreamRequestHandler):
    server: Broker
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the worker has died
            while len(request := self.rfile.read(REQUEST.size)) == REQUEST.size:
                self._handle_request(*REQUEST.unpack(request))

    def _handle_request(self, verb: int, partition: int, offset: int) -> None:
        broker, segment = self.server, self.server.segment
        match verb:
            case Verb.OPEN:
                broker.openings.append((partition, self.client_address[0], time.time()))
                self.wfile.write(RESPONSE.pack(broker.committed_offsets[partition], 0, 0))
            case Verb.FETCH:
                arrival_unix_s = segment.get_arrival_time(offset) if offset < segment.end_offset else math.inf
                if arrival_unix_s > time.time():
                    sleep_until(min(arrival_unix_s + 0.001, time.time() + POLL_TIMEOUT_S))
                end_offset = segment.get_current_end_offset()
                size = segment.workload.record_bytes if offset < end_offset else 0
                self.wfile.write(RESPONSE.pack(offset, end_offset, size) + bytes(size))
            case Verb.COMMIT:
                broker.committed_offsets[partition] = offset
            case Verb.WRITE if offset >= segment.first_offset:
                segment.writes.append((partition, offset, time.time()))
