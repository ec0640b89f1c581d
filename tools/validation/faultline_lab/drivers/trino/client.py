"""Trino's client protocol, and the query that the lab runs."""

import json
import time
import urllib.request
from dataclasses import dataclass

from ...driver import Json
from ...process import LabError
from ...testbed import MASTER

HTTP_PORT = 8080
COORDINATOR_URI = f"http://{MASTER}:{HTTP_PORT}"
ROWS_PER_PAGE = 32  # as in PacedPageSource.java
ROW_BYTES = 8192 + 12  # the payload, its offset and the id
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def request_json(uri: str, body: str | None = None) -> Json:
    request = urllib.request.Request(uri, body.encode() if body else None, {"X-Trino-User": "lab"})
    with OPENER.open(request, timeout=120) as response:
        result: Json = json.load(response)
    return result


def execute_statement(sql: str, timeout_s: float) -> tuple[str, list[list[int]]]:
    """Returns the query's id and rows."""
    deadline = time.monotonic() + timeout_s
    response = request_json(f"{COORDINATOR_URI}/v1/statement", sql)
    rows = []
    while "nextUri" in response:
        if time.monotonic() > deadline:
            raise LabError(f"query {response['id']} is still {response['stats']['state']} after {timeout_s} s")
        response = request_json(response["nextUri"])
        rows += response.get("data", [])
    if "error" in response:
        raise LabError(f"query {response['id']} failed: {response['error']['message']}")
    return response["id"], rows


@dataclass(frozen=True)
class PacedQuery:
    """Scans paced splits, repartitions every row by its id, and sums the ids that the payloads contain."""

    split_count: int
    pages_per_split: int
    page_ms: int

    @property
    def row_count(self) -> int:
        return self.split_count * self.pages_per_split * ROWS_PER_PAGE

    @property
    def split_s(self) -> float:
        return self.pages_per_split * self.page_ms / 1000

    def execute_and_verify(self, timeout_s: float) -> str:
        """Returns the query's id."""
        table = f'paced.lab."{self.split_count}_{self.pages_per_split}_{self.page_ms}"'
        # The payload is read at an offset that only the window function knows, so all of it must be exchanged.
        query_id, rows = execute_statement(
            "SELECT count(*), sum(from_big_endian_64(substr(payload, occurrence, 8))) "
            f"FROM (SELECT payload, row_number() OVER (PARTITION BY id) AS occurrence FROM {table})",
            timeout_s,
        )
        expected = [[self.row_count, self.row_count * (self.row_count - 1) // 2]]
        if rows != expected:
            raise LabError(f"query {query_id} returned {rows}; expected {expected}")
        return query_id
