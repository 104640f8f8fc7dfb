"""The Python client of a running stack.

with connect() as robot:
    robot.record("demo", seconds=10)
    robot.preview("demo")
    robot.execute("demo", confirm=lambda: input("Move? ") == "yes")
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger
from trajskill_interfaces.action import Home, Imitate, RecordDemo, Recover

from trajskill_bringup import graph
from trajskill_bringup.coordinator import stages
from trajskill_core.cell import Cell
from trajskill_core.errors import CancelledError, TaskError, UnavailableError
from trajskill_core.ros.client import DEADLINE, Call, Stage, call_service
from trajskill_core.skills import find_skill
from trajskill_eval.report import Result, run_folder

_LOADING = 300.0  # the generator may have to download its text encoder

Confirm = Callable[[], bool]
"""Asked when a real arm waits to be enabled. False cancels the goal."""


class Client:
    """Every call blocks, and raises a `TrajSkillError` that names the cause. A timeout or Ctrl-C cancels the goal.

    `check` is called while waiting and may raise; `announce` is told each stage as it starts.
    """

    def __init__(
        self, node: Node, check: Callable[[], None] = lambda: None, announce: Callable[[str], object] = lambda _: None
    ) -> None:
        self.node, self._check, self._announce = node, check, announce
        self.coordinator, self.stages = Stage(node, Imitate, "imitate", "coordinator"), stages(node)
        self._recorder = Stage(node, RecordDemo, "record_demo", "recorder")
        self._home, self._recover = Stage(node, Home, "home", "policy"), Stage(node, Recover, "recover", "policy")
        self._enable = node.create_client(Trigger, "enable")
        self._call: Call | None = None

    def wait_until_ready(self, seconds: float = DEADLINE, *more: Stage) -> None:
        """Each node has `seconds` to show in the graph. One that shows may go on loading its models for minutes."""
        started = time.monotonic()
        for stage in (self.coordinator, *self.stages.values(), *more):
            while not stage.is_ready():
                self._check()
                loading = (stage.server, self.node.get_namespace()) in self.node.get_node_names_and_namespaces()
                if time.monotonic() - started > (_LOADING if loading else seconds):
                    stage.require(0)
                time.sleep(0.1)

    def record(self, bag: Path | str, seconds: float) -> int:
        """Record a demonstration to a new bag, and give its number of frames."""
        goal = {"bag": str(Path(bag).absolute()), "duration": float(seconds)}
        return int(self._run(self._recorder, goal, seconds + 20).frames)

    def preview(self, demo: Path | str, instruction: str = "", **options: Any) -> Result:
        """A dry run: the tracks, the generated video and the plan, with the options of `execute`. Nothing moves."""
        return self.execute(demo, instruction, dry_run=True, **options)

    def execute(
        self,
        demo: Path | str,
        instruction: str = "",
        folder: Path | None = None,
        confirm: Confirm | None = None,
        timeout: float = 600.0,
        **goal: Any,
    ) -> Result:
        """Imitate a demonstration. Without `confirm`, a real arm waits for `enable` from elsewhere.

        `goal` holds further fields of the Imitate action, such as `seed`.
        """
        return self._imitate(goal | {"demo": str(Path(demo).absolute())}, instruction, folder, confirm, timeout)

    def replay(
        self,
        skill: str,
        instruction: str = "",
        folder: Path | None = None,
        confirm: Confirm | None = None,
        timeout: float = 1800.0,
        **goal: Any,
    ) -> Result:
        """`execute` for a saved skill, wherever its things now are. `executor="geometric"` needs no training."""
        return self._imitate(goal | {"skill": str(find_skill(skill))}, instruction, folder, confirm, timeout)

    def _imitate(
        self, goal: dict[str, Any], instruction: str, folder: Path | None, confirm: Confirm | None, timeout: float
    ) -> Result:
        folder, dataset = run_folder(folder), str(Path(goal["dataset"]).absolute()) if goal.get("dataset") else ""
        goal |= {"instruction": instruction, "folder": str(folder), "dataset": dataset}
        self._run(self.coordinator, goal, timeout, confirm)
        return Result.load(folder)

    def home(self, release: bool = False, confirm: Confirm | None = None, timeout: float = 180.0) -> None:
        self._run(self._home, {"release": release}, timeout, confirm)

    def recover(self, timeout: float = 90.0) -> None:
        self._run(self._recover, {}, timeout)

    def enable(self) -> None:
        """Let the goal that is waiting move a real arm."""
        if not (answer := call_service(self._enable, "policy")).success:
            raise TaskError(answer.message)

    def cancel(self) -> None:
        """From another thread: end the call in progress, which brakes the arm."""
        if self._call:
            self._call.cancel()

    @property
    def stage(self) -> str:
        """Of the latest call."""
        return getattr(self._call and self._call.feedback, "stage", "")

    def _run(self, server: Stage, goal: dict[str, Any], timeout: float, confirm: Confirm | None = None) -> Any:
        self._call = None
        self._call = call = server.start(**goal)
        deadline, stage, asked = time.monotonic() + timeout, "", False

        def follow(_fraction: float) -> None:
            nonlocal stage, asked
            self._check()
            if time.monotonic() > deadline:
                raise UnavailableError(f"The {server.server} node did not finish within {timeout:.0f} s.")
            if self.stage != stage:
                self._announce(stage := self.stage)
            if not asked and getattr(call.feedback, "awaiting_enable", False):
                asked = True
                if not confirm:
                    self.node.get_logger().info("The arm waits for `trajskill enable`.")
                elif not confirm():
                    raise CancelledError("The arm was not enabled, and nothing moved.")
                elif not call.is_done():  # or the answer could enable somebody else's goal
                    self.enable()

        return call.wait(follow)


@contextmanager
def spinning_node(namespace: str = "") -> Iterator[Node]:
    """A node that spins in the background, so that Ctrl-C reaches the caller while ROS still works."""
    context, done = rclpy.Context(), threading.Event()
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"],
        context=context,
        signal_handler_options=SignalHandlerOptions.NO,
    )
    node = Node(f"operator_{os.getpid()}", namespace=namespace, context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def spin() -> None:
        while not done.is_set():
            executor.spin_once(0.2)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        context.shutdown()


@contextmanager
def connect(
    cell: Path | str | None = None, namespace: str | None = None, announce: Callable[[str], object] = lambda _: None
) -> Iterator[Client]:
    """A client of the stack that a cell file describes, or else of the one in this process's ROS domain."""
    settings = Cell.load(Path(cell) if cell else None)
    os.environ.update(graph.with_peers({}, settings))
    with spinning_node(settings.namespace if namespace is None else namespace) as node:
        yield Client(node, announce=announce)
