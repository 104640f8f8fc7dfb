"""The stages that follow the tracks, run in this process against the simulated kitchen."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import TaskError
from trajskill_core.robot import Observation
from trajskill_core.tracks import Tracks
from trajskill_eval.report import Stopwatch
from trajskill_generator.model import VideoGenerator
from trajskill_policy.execution import execute
from trajskill_policy.model import Policy
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.referee import Referee, Verdict
from trajskill_sim.robot import SimulatedRobot
from trajskill_sim.scene import Move


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    generated: Array
    frames: list[Array]  # of the execution
    step_seconds: list[float]  # of the policy


class Chain:
    def __init__(self, checkpoint: Path) -> None:
        self.policy, self.generator = Policy(checkpoint), VideoGenerator(checkpoint)

    def imitate(
        self, kitchen: AnyKitchen, move: Move, instruction: str, tracks: Tracks | None, watch: Stopwatch
    ) -> Outcome:
        """Reset the scene, generate the video and execute it. Only the referee is told `move`."""
        kitchen.reset()
        seed = kitchen.scene.seed
        with watch.time("generate"):
            video = self.generator.generate(kitchen.render().colour, instruction, tracks, seed)
        referee, attempt = Referee(kitchen, move), self.policy.start(video)
        frames, step_seconds, fault = [], [], ""

        def on_frame(seen: Observation) -> None:
            frames.append(seen.frame.colour)
            referee.watch()

        def timed(seen: Observation) -> Array:
            started = time.perf_counter()
            chunk = attempt(seen)
            step_seconds.append(time.perf_counter() - started)
            return chunk

        latency = np.random.default_rng([seed, 5]).uniform(0.05, 0.15)
        with watch.time("execute"):
            try:
                execute(SimulatedRobot(kitchen, latency, on_frame), timed)
            except TaskError as error:
                fault = str(error)
        return Outcome(referee.verdict().after(fault), video, frames, step_seconds)
