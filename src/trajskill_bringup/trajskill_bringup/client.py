"""A client that does what a person at the cell would: record, reset the scene, ask for the imitation, judge it."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger
from trajskill_interfaces.action import Demonstrate, Imitate, RecordDemo
from trajskill_interfaces.srv import JudgeScene, ResetScene

from trajskill_bringup.coordinator import stages
from trajskill_core import names
from trajskill_core.errors import TaskError
from trajskill_core.ros.client import Stage, call_service
from trajskill_eval.report import Result, Stopwatch
from trajskill_sim.referee import Verdict

_START_UP = 300.0  # the generator may have to download its text encoder
_FRAMES_IN_FLIGHT = 0.3


class Operator:
    """`check` is called while waiting and may raise; `announce` is told each stage as it starts."""

    def __init__(
        self, node: Node, check: Callable[[], None] = lambda: None, announce: Callable[[str], object] = lambda _: None
    ) -> None:
        self._check, self._announce = check, announce
        self.recorder = Stage(node, RecordDemo, "record_demo", "recorder")
        self.coordinator = Stage(node, Imitate, "imitate", "coordinator")
        self.demonstrator = Stage(node, Demonstrate, "sim/demonstrate", names.SIMULATOR)
        self.stages = stages(node)
        self._stop = node.create_client(Trigger, "stop_recording")
        self._reset = node.create_client(ResetScene, "sim/reset")
        self._judge = node.create_client(JudgeScene, "sim/judge")

    def wait_for_graph(self, *needed: Stage) -> None:
        """Wait for `needed`, or for every node."""
        deadline = time.monotonic() + _START_UP
        for stage in needed or (self.demonstrator, self.recorder, self.coordinator, *self.stages.values()):
            while not stage.is_ready() and time.monotonic() < deadline:
                self._check()
                time.sleep(0.1)
            stage.require()

    def reset(self, seed: int) -> None:
        call_service(self._reset, names.SIMULATOR, seed=seed)
        time.sleep(_FRAMES_IN_FLIGHT)

    def record(self, bag: Path, demonstrator: str) -> RecordDemo.Result:
        """Record while the simulated demonstrator shows the scene's task."""
        self.wait_for_graph(self.demonstrator)
        recording = self.recorder.start(bag=str(bag.absolute()))
        try:
            recording.wait(until=lambda: bool(recording.feedback and recording.feedback.frames))
            self.demonstrator.start(demonstrator=demonstrator).wait(lambda _: self._check())
            call_service(self._stop, "recorder")
            return recording.wait()
        finally:
            recording.cancel()

    def record_camera(self, bag: Path, duration: float) -> RecordDemo.Result:
        """Record for `duration` seconds, or until Ctrl-C if that is 0."""
        recording = self.recorder.start(bag=str(bag.absolute()), duration=duration)
        try:
            while not recording.is_done():
                time.sleep(0.05)
        except KeyboardInterrupt:
            self._stop.call_async(Trigger.Request())  # unanswered if the same Ctrl-C has stopped the recorder
        return recording.wait()

    def imitate(
        self, demo: Path, instruction: str, seed: int, folder: Path, sampling: str = "object"
    ) -> tuple[Result, Verdict]:
        """Send the goal, then add the simulator's verdict to the run folder."""
        goal = {"demo": str(demo.absolute()), "instruction": instruction, "sampling": sampling, "seed": seed}
        call, stage = self.coordinator.start(folder=str(folder.absolute()), **goal), ""

        def follow(_fraction: float) -> None:
            nonlocal stage
            self._check()
            if call.feedback and call.feedback.stage != stage:
                self._announce(stage := call.feedback.stage)

        fault = ""
        try:
            call.wait(follow)
        except TaskError as error:
            if stage != "execute":
                raise
            fault = str(error)
        truth = call_service(self._judge, names.SIMULATOR)
        carried = np.reshape([(point.x, point.y, point.z) for point in truth.carried], (-1, 3))
        verdict = Verdict(truth.success, truth.pick, truth.reason, carried).after(fault)
        result = replace(Result.load(folder), success=verdict.success, reason=verdict.reason)
        result.save(folder)
        return result, verdict

    def episode(
        self, seed: int, demonstrator: str, instruction: str, folder: Path, sampling: str
    ) -> tuple[Result, Verdict]:
        """The main job: show, reset, imitate."""
        watch = Stopwatch(self._announce)
        self.reset(seed)
        with watch.time("record"):
            self.record(folder / "demo", demonstrator)
        self.reset(seed)
        result, verdict = self.imitate(folder / "demo", instruction, seed, folder, sampling)
        result = replace(result, seconds=watch.seconds | result.seconds)
        result.save(folder)
        return result, verdict


@contextmanager
def spinning_node() -> Iterator[Node]:
    """A node that spins in the background, so that Ctrl-C reaches the caller while ROS still works."""
    context, done = rclpy.Context(), threading.Event()
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"],
        context=context,
        signal_handler_options=SignalHandlerOptions.NO,
    )
    node, executor = Node(f"operator_{os.getpid()}", context=context), SingleThreadedExecutor(context=context)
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
