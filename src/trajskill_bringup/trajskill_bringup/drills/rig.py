"""A simulated cell that stays up for many goals, with the means to break it and to watch it."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import GetState
from rclpy.node import Node
from sensor_msgs.msg import JointState
from trajskill_interfaces.srv import AuditMotion, InjectFault

from trajskill_bringup import graph
from trajskill_bringup.client import spinning_node
from trajskill_bringup.simulated import Operator
from trajskill_bringup.starter import Nodes, private_domain, running
from trajskill_core import names
from trajskill_core.errors import TaskError, UnavailableError
from trajskill_core.ros.client import call_service
from trajskill_core.ros.topics import Recent, wait_for
from trajskill_eval.trials import Protocol

AS_HARDWARE: dict[str, object] = {"simulated": True, "wall_clock": True, "speed": 1.0, "warm_tracker": False}
"""A real arm's clock and deadlines, at full speed."""
_SABOTAGED = replace(graph.POLICY, module="trajskill_bringup.drills.saboteur")
_GRAPH = {spec.name: spec for spec in (*graph.KITCHEN, _SABOTAGED)}


class Rig:
    def __init__(self, node: Node, nodes: Nodes, settings: Mapping[str, object], folder: Path) -> None:
        self.node, self.nodes, self._settings, self.folder = node, nodes, settings, folder
        self.operator = Operator(node, nodes.check)
        self._diagnostics = Recent(node, DiagnosticArray, "/diagnostics", keep=200)
        self._arm = Recent(node, JointState, names.ARM_STATE, keep=1)
        self._injectors = {name: node.create_client(InjectFault, name) for name in ("sim/fault", "sabotage")}
        self._audit = node.create_client(AuditMotion, "sim/audit")
        self._states = {name: node.create_client(GetState, f"{name}/get_state") for name in _GRAPH}
        self.operator.wait_for_graph()
        self.seed, self.demo, self.moving_for = 0, Path(), 0.0

    def favour_simulator(self) -> None:
        """It stands in for a real-time machine, so it goes first where this user may arrange that.

        The threads that receive commands go before its own, which also renders.
        """
        main = self.nodes.processes[names.SIMULATOR].pid
        with suppress(PermissionError, ProcessLookupError):
            for thread in map(int, (task.name for task in Path(f"/proc/{main}/task").iterdir())):
                os.sched_setscheduler(thread, os.SCHED_RR, os.sched_param(10 if thread == main else 20))

    def stage(self, seed: int) -> None:
        """Record this scene's demonstration, and see the robot repeat it."""
        folder = self.folder / f"scene-{seed}"
        result, _ = self.operator.episode(seed, Protocol(), "", folder)
        if not result.success:
            raise TaskError(f"Seed {seed} fails without any fault: {result.reason}")
        self.seed = seed
        self.demo, self.moving_for = folder / "demo", result.seconds["execute"] - 2.0  # less the checks and the video

    def repeat(self, folder: Path) -> str:
        """The whole task; why it failed, if it did."""
        self.operator.reset(self.seed)
        return self.operator.imitate(self.demo, "", self.seed, folder)[0].reason

    def is_moving(self) -> bool:
        return any(np.abs(state.velocity).max() > 0.05 for _, state in self._arm.take())

    def inject(self, fault: str) -> float:
        """Gives the moment, on the monotonic clock."""
        service, server = ("sabotage", "policy") if fault.endswith("_output") else ("sim/fault", names.SIMULATOR)
        return float(call_service(self._injectors[service], server, fault=fault).at)

    def mend(self) -> None:
        """Start what has died, and end every injected fault."""
        for name, process in self.nodes.processes.items():
            if process.poll() is not None:
                self._restart(name)
        for client in self._injectors.values():
            call_service(client, client.srv_name, fault="")

    def _restart(self, name: str) -> None:
        """Fast DDS's clearing of a killed node's shared memory can remove its successor's, which is then deaf."""
        for _ in range(3):
            self.nodes.start(_GRAPH[name], self._settings)
            self._await(name)
            self.favour_simulator()
            if self._answers(name):
                return
            self.nodes.processes[name].terminate()
            self.nodes.processes[name].wait(30)
        raise UnavailableError(f"The {name} node does not answer after a restart.")

    def _answers(self, name: str) -> bool:
        for _ in range(3):
            with suppress(UnavailableError):
                return bool(call_service(self._states[name], name, 2.0))
        return False

    def _await(self, name: str) -> None:
        """The middleware lists a killed node for 20 s more, so only the new one's own word shows that it is up."""
        pid = str(self.nodes.processes[name].pid)

        def is_up() -> bool:
            self.nodes.check()
            return any(said["pid"] == pid for _, said in self.reports(name))

        wait_for(is_up, 120, f"The {name} node did not come back.")

    def reports(self, name: str) -> list[tuple[float, dict[str, str]]]:
        """A node's figures on /diagnostics since the last look, each with its arrival."""
        statuses = [(at, status) for at, message in self._diagnostics.take() for status in message.status]
        return [(at, {v.key: v.value for v in s.values}) for at, s in statuses if s.name == f"trajskill: {name}"]

    def audit(self) -> Any:
        return call_service(self._audit, names.SIMULATOR)

    def audit_at_rest(self) -> Any:
        """Once the arm has been still for a while, or has had 3 s to be."""
        deadline = time.monotonic() + 3
        while time.monotonic() - (audit := self.audit()).last_moved < 0.25 and time.monotonic() < deadline:
            time.sleep(0.1)
        return audit


@contextmanager
def rig(settings: Mapping[str, object], folder: Path, drills: bool = True) -> Iterator[Rig]:
    """Without `drills`, the policy cannot be sabotaged and no node has a priority that a user's would not."""
    specs = list(_GRAPH.values()) if drills else graph.KITCHEN
    with private_domain(), running(specs, settings, folder / "logs") as nodes, spinning_node() as node:
        cell = Rig(node, nodes, settings, folder)
        if drills:
            cell.favour_simulator()
        yield cell
