"""A skill, replayed in this process against the simulated kitchen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.cell import Cell
from trajskill_core.errors import TaskError
from trajskill_core.robot import Observation
from trajskill_core.skills import Skill
from trajskill_core.tracks import Tracks
from trajskill_eval.report import Stopwatch
from trajskill_policy.execution import Agent, execute
from trajskill_policy.skills.errands import Errand
from trajskill_policy.skills.geometric import plan_geometrically
from trajskill_policy.skills.learned import plan_learned
from trajskill_policy.skills.steps import Performance, Report
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.mishaps import Mishap
from trajskill_sim.referee import Referee, Verdict
from trajskill_sim.robot import SimulatedRobot
from trajskill_sim.scene import Move

if TYPE_CHECKING:
    from trajskill_eval.chain import Chain

_SETTLING, _LOOKS = 4, 3  # frames


class SimulatedBody:
    def __init__(self, kitchen: AnyKitchen, on_frame: Callable[[Observation], None] = lambda _: None) -> None:
        latency = np.random.default_rng([kitchen.scene.seed, 5]).uniform(0.05, 0.15)
        self._robot = SimulatedRobot(kitchen, latency, on_frame)

    def watch(self) -> list[Observation]:
        return [self._robot.observe() for _ in range(_LOOKS)]

    def drive(self, agent: Agent) -> None:
        try:
            execute(self._robot, agent)
        finally:
            for _ in range(_SETTLING):
                self._robot.observe()


@cache
def load_chain(checkpoint: Path) -> "Chain":
    from trajskill_eval.chain import Chain  # torch is slow to import, and the geometric executor needs none

    return Chain(checkpoint)


@dataclass
class Replay:
    """`complaint` is the robot's own account, empty if it claims success. Only `verdict` comes from the simulator."""

    verdict: Verdict = field(default_factory=lambda: Verdict.refused(""))
    complaint: str = ""
    reports: list[Report] = field(default_factory=list)
    generated: list[Array] = field(default_factory=list)  # every attempt's frames
    frames: list[Array] = field(default_factory=list)
    mishap: bool = False  # whether one was struck


def replay(
    skill: Skill,
    kitchen: AnyKitchen,
    moves: Sequence[Move],
    checkpoint: Path | None,
    watch: Stopwatch,
    mishap: str = "none",
) -> Replay:
    """By the geometric executor if there is no `checkpoint`. Only the referee and the mishap are told `moves`."""
    found, referee = Replay(), Referee(kitchen, *moves)
    trouble = Mishap(mishap, kitchen, moves[kitchen.scene.seed % len(moves)])

    def on_frame(seen: Observation) -> None:
        found.frames.append(seen.frame.colour)
        referee.watch()
        trouble(seen)

    def learned(errand: Errand) -> Agent:
        assert checkpoint
        chain, frame, seed = load_chain(checkpoint), errand.look.frame, kitchen.scene.seed + len(found.generated)
        chain.policy.check_camera(frame.camera)
        videos = []

        def attempt_for(tracks: Tracks) -> Agent:
            videos.append(chain.generator.generate(frame.colour, skill.instruction, tracks, seed))
            return chain.policy.start(videos[-1])

        agent = plan_learned(errand, attempt_for)
        found.generated += list(videos[-1])
        return agent

    with watch.time("execute"):
        performance = Performance(skill, SimulatedBody(kitchen, on_frame), Cell())
        try:
            performance.run(learned if checkpoint else plan_geometrically, can_push=not checkpoint)
        except TaskError as error:
            found.complaint = str(error)
    found.verdict, found.reports, found.mishap = referee.verdict(), performance.reports, trouble.happened
    return found
