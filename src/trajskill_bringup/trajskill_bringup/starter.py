"""Starts the simulated node graph without launch_ros, and leaves no process behind."""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from trajskill_bringup import graph
from trajskill_core.errors import InputError, UnavailableError

_PR_SET_PDEATHSIG = 1


def require_ros() -> None:
    """In a checkout whose workspace is built but not sourced, run this command again with it sourced."""
    if find_spec("rclpy") and find_spec("trajskill_interfaces"):
        return
    checkout = Path(__file__).resolve().parents[3]
    if not (checkout / "ros2_ws/install/.built").exists() or "TRAJSKILL_SOURCED" in os.environ:
        raise InputError("The ROS workspace is not built. In a clone, run `make setup`, then `source scripts/env.sh`.")
    command = ["bash", "-c", 'source "$0" && exec "$@"', str(checkout / "scripts/env.sh"), sys.executable]
    os.execvpe("bash", [*command, *sys.orig_argv[1:]], os.environ | {"TRAJSKILL_SOURCED": "1"})


@contextmanager
def private_domain() -> Iterator[None]:
    """Isolate this process and its children in a domain that neither the user nor another simulation is using."""
    before = dict(os.environ)
    with socket.socket(socket.AF_UNIX) as lock:
        for domain in graph.SIMULATION_DOMAINS[1:]:  # the first is the launch files'
            with suppress(OSError):
                if str(domain) != before.get("ROS_DOMAIN_ID"):
                    lock.bind(f"\0trajskill-domain-{domain}")  # an abstract name, freed however we end
                    break
        else:
            raise InputError("Too many simulations are running. Stop one.")
        _replace_environment(graph.isolated(before, domain))
        try:
            yield
        finally:
            _replace_environment(before)


def _replace_environment(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)


def peak_memory_mb(pids: Iterable[int]) -> int:
    """Each living process's peak resident set, summed: an upper bound, since they share libraries."""
    total = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    return total // 1024


@dataclass(frozen=True)
class Nodes:
    processes: dict[str, subprocess.Popen[bytes]]
    logs: Path

    def start(self, node: graph.NodeSpec, settings: Mapping[str, object]) -> None:
        """Start a node, or start it again once it has exited."""
        command = [sys.executable, "-c", f"from {node.module} import main; main()", "--ros-args"]
        for name in settings.keys() & {*node.parameters, "autostart"}:
            command += ["-p", f"{name}:={json.dumps(settings[name], ensure_ascii=False)}"]
        if namespace := settings.get("namespace"):
            command += ["-r", f"__ns:=/{str(namespace).strip('/')}"]
        prctl = ctypes.CDLL(None).prctl
        with (self.logs / f"{node.name}.log").open("ab" if node.name in self.processes else "wb") as log:
            self.processes[node.name] = subprocess.Popen(
                [*command, "--disable-external-lib-logs"],
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C reaches us alone, and we cancel the goal first
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),  # even if we are killed
            )

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                log = self.logs / f"{name}.log"
                last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise UnavailableError(f"The {name} node exited with code {process.returncode} (see {log}). {last}")

    def peak_memory_mb(self, *names: str) -> int:
        """Of those nodes, or of all."""
        return peak_memory_mb(self.processes[name].pid for name in names or self.processes)

    def stop(self) -> None:
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()


@contextmanager
def running(nodes: Sequence[graph.NodeSpec], settings: Mapping[str, object], logs: Path) -> Iterator[Nodes]:
    """Each node in a process of its own. Use inside `private_domain`."""
    logs.mkdir(parents=True, exist_ok=True)
    started = Nodes({}, logs)
    try:
        for node in nodes:
            started.start(node, settings)
        yield started
    finally:
        started.stop()
