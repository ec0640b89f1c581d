"""Hosts in network namespaces on one bridge, their processes, and the faults that they can suffer."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .process import LabError, run_command, wait_until

MASTER = "master"
SUBNET = "10.72.0"
LAB_PROCESS_ID = 2  # process 1 is a shell, which reaps orphans
# The kill of procps 4.0.2 reads one digit of a negative id, so a signal to a process group can reach every process.
KILL_WRAPPER = '#!/bin/bash\nbuiltin kill "$@"\n'


class Testbed:
    """Must be created by process 2 of new PID, mount and network namespaces, which contain everything it does.

    That process is on the master host. Workers are named as in a scenario: r0n0, r0n1...
    """

    def __init__(self, directory: Path, installation: Path, worker_count: int, rates_mbit: tuple[int, int]) -> None:
        if os.getpid() != LAB_PROCESS_ID:
            raise LabError(f"Testbed requires a PID namespace of its own, but the process id is {os.getpid()}")
        self.directory = directory  # logs, configuration and data
        self.installation = installation
        self.workers = tuple(f"r0n{index}" for index in range(worker_count))
        self.hosts = (MASTER, *self.workers)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._signatures: dict[str, object] = {}
        self._isolate_files()
        self._create_network(*rates_mbit)

    def get_address(self, host: str) -> str:
        return f"{SUBNET}.{self.hosts.index(host) + 1}"

    def _get_mac_address(self, host: str) -> str:
        return f"02:72:00:00:00:{self.hosts.index(host) + 1:02x}"

    def _isolate_files(self) -> None:
        hosts = "".join(f"{self.get_address(host)} {host}\n" for host in self.hosts)
        replacements = {
            "/etc/hosts": f"127.0.0.1 localhost\n{hosts}",
            "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
            "/usr/bin/kill": KILL_WRAPPER,
        }
        for target, text in replacements.items():
            replacement = self.directory / f".{Path(target).name}"
            replacement.write_text(text)
            replacement.chmod(0o755)
            run_command("mount", "--bind", replacement, target)
        Path("/run/netns").mkdir(exist_ok=True)
        run_command("mount", "-t", "tmpfs", "tmpfs", "/run/netns")
        run_command("hostname", MASTER)

    def _create_network(self, worker_rate_mbit: int, master_rate_mbit: int) -> None:
        commands = ["ip netns add switch", f"ip netns attach {MASTER} {LAB_PROCESS_ID}"]
        commands += ["ip -n switch link add name fabric up type bridge"]
        commands += [f"ip netns add {worker}" for worker in self.workers]
        for host in self.hosts:
            rate_mbit = master_rate_mbit if host == MASTER else worker_rate_mbit
            shaper = f"root tbf rate {rate_mbit}mbit burst 80kb latency 50ms"
            peer = f"peer name eth0 address {self._get_mac_address(host)} netns {host}"
            commands += [
                f"ip -n switch link add name port-{host} type veth {peer}",
                f"ip -n switch link set dev port-{host} master fabric up",
                f"ip -n {host} address add {self.get_address(host)}/24 dev eth0",
                f"ip -n {host} link set eth0 up",
                f"ip -n {host} link set lo up",
                f"tc -n switch qdisc add dev port-{host} {shaper}",
                f"tc -n {host} qdisc add dev eth0 {shaper}",
            ]
        for command in commands:
            run_command(*command.split())

    def repair_hosts(self, has_static_arp: bool) -> None:
        """Reconnects and resumes every host. With static ARP no sender ever gets "No route to host"."""
        for host in self.hosts:
            self.set_connected(host, True)
            self.send_signal(self.list_processes(host), signal.SIGCONT)
            commands = ["neighbour flush dev eth0 nud all"] + [
                f"neighbour replace {self.get_address(peer)} lladdr {self._get_mac_address(peer)} dev eth0"
                for peer in self.hosts
                if has_static_arp and peer != host
            ]
            run_command("ip", "-n", host, "-batch", "-", input_text="\n".join(commands))

    def set_connected(self, host: str, is_connected: bool) -> None:
        """Detaches the switch port from the bridge, so the host keeps its carrier, routes and ARP entries."""
        membership = ("master", "fabric") if is_connected else ("nomaster",)
        run_command("ip", "-n", "switch", "link", "set", "dev", f"port-{host}", *membership)

    def crash_host(self, host: str) -> None:
        """The host vanishes: no peer receives a reset."""
        self.set_connected(host, False)
        self.send_signal(self.list_processes(host), signal.SIGKILL)

    def count_sent_bytes(self) -> dict[str, int]:
        statistics = "/sys/class/net/eth0/statistics/tx_bytes"
        return {host: int(run_command("ip", "netns", "exec", host, "cat", statistics)) for host in self.hosts}

    def wrap_command(self, host: str, command: Sequence[str | Path]) -> list[str]:
        """Returns a command line that runs `command` on `host`, under that host's name."""
        set_name = ("unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host)
        return ["nsenter", f"--net=/run/netns/{host}", *set_name, *map(str, command)]

    def ensure_process(
        self,
        name: str,
        host: str,
        command: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
        configuration: str = "",
    ) -> bool:
        """Starts the process unless it runs with the same arguments and `configuration`. Returns whether it did."""
        signature = (host, tuple(command), dict(environment or {}), configuration)
        if self.is_running(name) and self._signatures[name] == signature:
            return False
        self.kill_process(name)
        log_file = self.directory / f"{name}.log"
        if log_file.exists():
            log_file.rename(log_file.with_suffix(f".{self._processes[name].pid}.log"))
        base_environment = {"PATH": os.environ["PATH"], "HOME": str(self.directory), "LANG": "C.UTF-8"}
        with log_file.open("w") as log:
            self._processes[name] = subprocess.Popen(
                self.wrap_command(host, command),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.directory,
                env=base_environment | dict(environment or {}),
            )
        self._signatures[name] = signature
        return True

    def is_running(self, name: str) -> bool:
        return name in self._processes and self._processes[name].poll() is None

    def get_process_id(self, name: str) -> int:
        return self._processes[name].pid

    def kill_process(self, name: str) -> None:
        if self.is_running(name):
            self._processes[name].kill()
            self._processes[name].wait()

    def list_processes(self, host: str, command_pattern: str = "") -> list[int]:
        """Returns the host's processes whose command line matches, including those that an engine forked."""
        namespace = Path(f"/run/netns/{host}").stat().st_ino
        process_ids = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):  # the process has exited
                command_line = (entry / "cmdline").read_text(errors="replace").replace("\0", " ")
                if (entry / "ns/net").stat().st_ino == namespace and re.search(command_pattern, command_line):
                    process_ids.append(int(entry.name))
        return [process_id for process_id in process_ids if process_id > LAB_PROCESS_ID]

    def send_signal(self, process_ids: Iterable[int], signal_number: signal.Signals) -> None:
        for process_id in process_ids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process_id, signal_number)

    def read_log(self, name: str, offset: int = 0) -> str:
        return (self.directory / f"{name}.log").read_text(errors="replace")[offset:]

    def wait_for_log(self, name: str, pattern: str, timeout_s: float, offset: int = 0) -> re.Match[str]:
        """Searches the log from character `offset`. Raises LabError if the process exits without a match."""

        def search_log() -> re.Match[str] | None:
            was_running = self.is_running(name)
            match = re.search(pattern, self.read_log(name, offset), re.MULTILINE)
            if not match and not was_running:
                raise LabError(f"{name} exited before it logged {pattern!r}:\n{self.read_log(name)[-2000:]}")
            return match

        return wait_until(search_log, f"{pattern!r} in {self.directory / name}.log", timeout_s)
