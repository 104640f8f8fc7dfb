"""A client that does what a person at the simulated cell would: record, reset the scene, ask, and judge."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node
from trajskill_interfaces.srv import JudgeScene, ResetScene

from trajskill_bringup.client import Client
from trajskill_bringup.recording import Recorder
from trajskill_core import names
from trajskill_core.errors import TaskError
from trajskill_core.ros.client import call_service
from trajskill_eval.report import Result, Stopwatch
from trajskill_eval.trials import Protocol
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.overlay import save_tracks
from trajskill_perception.stills import make_skill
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

    def reset(self, seed: int, moves: int = 1, new_layout: bool = False) -> None:
        """The seed's scene, with the arm at home and no fault latched."""
        call_service(self._reset, names.SIMULATOR, _START_UP, seed=seed, moves=moves, new_layout=new_layout)
        ready = time.monotonic() + _FRAMES_IN_FLIGHT
        self.recover()
        time.sleep(max(ready - time.monotonic(), 0))

    def judge(self) -> Verdict:
        truth = call_service(self._judge, names.SIMULATOR, _START_UP)
        carried = np.reshape([(point.x, point.y, point.z) for point in truth.carried], (-1, 3))
        return Verdict(truth.success, truth.pick, truth.reason, carried)

    def judged(self, send: Callable[[], object], folder: Path) -> tuple[Result, Verdict]:
        """Send a goal, then add the simulator's verdict to its run folder."""
        fault = ""
        try:
            send()
        except TaskError as error:
            if self.stage != "execute":
                raise
            fault = str(error)
        verdict = self.judge().after(fault)
        result = replace(Result.load(folder), success=verdict.success, reason=verdict.reason)
        result.save(folder)
        return result, verdict

    def imitate(self, demo: Path, instruction: str, seed: int, folder: Path, **goal: Any) -> tuple[Result, Verdict]:
        return self.judged(lambda: self.execute(demo, instruction, folder, seed=seed, **goal), folder)

    def episode(self, seed: int, protocol: Protocol, instruction: str, folder: Path) -> tuple[Result, Verdict]:
        """The main job: show, reset, imitate. In a new layout, the demonstration is made a skill first."""
        watch, bag = Stopwatch(self._announce), folder / "demo"
        self.reset(seed, protocol.moves)
        with watch.time("record"):
            self.recorder.record_simulation(bag, protocol.demonstrator, track=True)
        self.reset(seed, protocol.moves, protocol.new_layout)
        if protocol.new_layout:
            demo, skill = open_demo(bag), folder / "demo.skill.npz"
            with watch.time("extract"):
                make_skill(demo, tracks := extract_tracks(demo, protocol.sampling, seed)).save(skill)
            send = partial(self.replay, str(skill), instruction, folder, seed=seed, executor=protocol.executor)
            result, verdict = self.judged(send, folder)
            save_tracks(demo, tracks, folder)
        else:
            goal = {"sampling": protocol.sampling, "executor": protocol.executor}
            result, verdict = self.imitate(bag, instruction, seed, folder, **goal)
        result = replace(result, seconds=watch.seconds | result.seconds)
        result.save(folder)
        return result, verdict
