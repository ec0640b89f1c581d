"""Signals sent to real processes, as faults."""

KINDS = {"SIGKILL": "kill", "SIGSTOP": "hang"}


def fault(failure, back_at=None):
    """A process named node1 or tm1 runs on r0n1. `back_at` is when it thawed, or another took its place."""
    number = "".join(filter(str.isdigit, failure["node"]))
    entry = {"kind": KINDS[failure["kind"]], "target": f"r0n{number}", "at": f"{failure['at_s']}s"}
    if back_at is not None:
        entry["duration"] = f"{back_at - failure['at_s']:.3f}s"
    return entry
