"""Runs commands, and prints what they cost as Markdown tables."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

Usage = namedtuple("Usage", "cpu mib output")


def timed(command):
    """The least CPU time of a few tries. wait4 counts the processes that the command forks, too."""
    tries = []
    while len(tries) < 9 and sum(usage.cpu for usage in tries) < 1:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"{shlex.join(map(str, command))} ended with status {process.returncode}")
        tries.append(Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output))
    return min(tries)


def results(usage):
    return json.loads(usage.output)["strategies"]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def seconds(usage):
    return f"{usage.cpu:.3g} s" if usage.cpu >= 1 else f"{usage.cpu * 1000:.0f} ms"


def memory(usage):
    return f"{usage.mib:.0f} MiB"


class Bench:
    """The command under test, and a folder for its input."""

    def __init__(self, options, folder):
        self.options = options
        self.folder = Path(folder)

    def wants(self, name):
        return re.search(self.options.only, name) is not None

    def write(self, name, lines):
        """Line by line, because a child's peak memory starts from this process's."""
        path = self.folder / re.sub(r"[^\w.]+", "-", name)
        with path.open("w") as file:
            file.writelines(f"{line}\n" for line in lines)
        return path

    def scenario(self, name, scenario):
        return self.write(f"{name}.json", [json.dumps({"runs": 1, **scenario})])

    def command(self, *words):
        return timed([self.options.faultline, *map(str, words)])

    def run(self, name, scenario, *flags, command="run"):
        return self.command(command, self.scenario(name, scenario), "--json", "--jobs", 1, *flags)

    def run_to_the_end(self, name, scenario):
        """A job that fails early would pass for a fast one."""
        usage = self.run(name, scenario)
        if any(result["succeeded"] != result["runs"] for result in results(usage).values()):
            sys.exit(f"{name}: the simulated job did not succeed")
        return usage
