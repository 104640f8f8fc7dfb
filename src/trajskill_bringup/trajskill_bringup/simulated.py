"""A client that does what a person at the simulated cell would: record, reset the scene, ask, and judge."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from rclpy.node import Node
from trajskill_interfaces.srv import JudgeScene, ResetScene

from trajskill_bringup.client import Client
from trajskill_bringup.recording import Recorder
from trajskill_core import names
from trajskill_core.errors import TaskError
from trajskill_core.ros.client import call_service
from trajskill_eval.report import Result, Stopwatch
from trajskill_sim.referee import Verdict

_START_UP = 120.0
_FRAMES_IN_FLIGHT = 0.3


class Operator(Client):
    def __init__(
        self, node: Node, check: Callable[[], None] = lambda: None, announce: Callable[[str], object] = lambda _: None
    ) -> None:
        super().__init__(node, check, announce)
        self.recorder = Recorder(node, check)
        self._reset = node.create_client(ResetScene, "sim/reset")
        self._judge = node.create_client(JudgeScene, "sim/judge")

    def wait_for_graph(self) -> None:
        """For nodes that have just been started, and whose exit `check` would notice."""
        self.wait_until_ready(_START_UP, self.recorder.demonstrator, self.recorder.stage)

    def reset(self, seed: int) -> None:
        """The seed's scene, with the arm at home and no fault latched."""
        call_service(self._reset, names.SIMULATOR, seed=seed)
        ready = time.monotonic() + _FRAMES_IN_FLIGHT
        self.recover()
        time.sleep(max(ready - time.monotonic(), 0))

    def judge(self) -> Verdict:
        truth = call_service(self._judge, names.SIMULATOR)
        carried = np.reshape([(point.x, point.y, point.z) for point in truth.carried], (-1, 3))
        return Verdict(truth.success, truth.pick, truth.reason, carried)

    def imitate(
        self, demo: Path, instruction: str, seed: int, folder: Path, sampling: str = "object"
    ) -> tuple[Result, Verdict]:
        """Send the goal, then add the simulator's verdict to the run folder."""
        fault = ""
        try:
            self.execute(demo, instruction, folder, seed=seed, sampling=sampling)
        except TaskError as error:
            if self.stage != "execute":
                raise
            fault = str(error)
        verdict = self.judge().after(fault)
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
            self.recorder.record_simulation(folder / "demo", demonstrator)
        self.reset(seed)
        result, verdict = self.imitate(folder / "demo", instruction, seed, folder, sampling)
        result = replace(result, seconds=watch.seconds | result.seconds)
        result.save(folder)
        return result, verdict
