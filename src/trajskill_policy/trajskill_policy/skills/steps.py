"""A skill, move by move: look, plan, act, withdraw, and check from the camera and the gripper that it worked."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.camera import fuse_depths
from trajskill_core.cell import Cell
from trajskill_core.errors import FaultError, InputError, TaskError
from trajskill_core.robot import TOOL, Observation
from trajskill_core.skills import Skill
from trajskill_policy.execution import Agent
from trajskill_policy.preflight import HOLDING
from trajskill_policy.skills.checking import delivered, disturbed, tumbled
from trajskill_policy.skills.errands import Errand, Look
from trajskill_policy.skills.geometric import chunk
from trajskill_policy.skills.learned import Guarded
from trajskill_policy.skills.lesson import Step, understand
from trajskill_policy.skills.things import Sighting

ATTEMPTS = 3
_HEADROOM = 0.035  # metres more with each attempt
_HOME = franka.tool_pose(franka.HOME)

Planner = Callable[[Errand], Agent]


class Body(Protocol):
    def watch(self) -> list[Observation]:
        """A few frames of the still scene. Raises if something moves in it."""

    def drive(self, agent: Agent) -> None:
        """Run an agent through the gate, and return with the arm at rest."""


@dataclass
class Report:
    """Of one step."""

    success: bool = False
    failures: list[str] = field(default_factory=list)  # why each attempt failed
    attempts: int = 0
    depth_grasps: int = 0  # attempts in which the learned policy was given a grasp chosen from depth


def withdraw(seen: Observation) -> Array:
    """An agent that takes the arm up, then to its home and out of the picture. It keeps what it holds."""
    tool = seen.state[TOOL]
    high = tool[2] > _HOME[2] - 0.25
    goal = _HOME if high else tool + np.array([0, 0, 0.11, 0])
    keep = seen.holding or (seen.closed and seen.busy)
    there = np.linalg.norm((_HOME - tool)[:3]) < 0.06 and not seen.busy and (keep or not seen.closed)
    return chunk(goal, keep, bool(there))


def _until_dropped(agent: Agent) -> Agent:
    """It gives up once the fingers have lost what they held: that may have gone anywhere."""
    held = False

    def supervised(seen: Observation) -> Array:
        nonlocal held
        if held and seen.closed and not seen.holding:
            raise TaskError("It slipped from the fingers.")
        held = seen.holding
        return agent(seen)

    return supervised


class Performance:
    """One replay of a skill. With `as_shown`, its things must start where the demonstration had them.

    `reports` has one entry for each step begun, however the replay ends.
    """

    def __init__(self, skill: Skill, body: Body, cell: Cell, as_shown: bool = False) -> None:
        self.body, self._cell, self.as_shown = body, cell, as_shown
        self.look_again()
        self.steps = understand(skill, self.look.frame, cell)
        self.reports: list[Report] = []

    def look_again(self) -> None:
        seen = self.body.watch()
        frame = replace(seen[-1].frame, depth_mm=fuse_depths([one.frame.depth_mm for one in seen]))
        self.look, self.seen = Look(frame, self._cell), seen[-1]

    def find(self, step: Step, as_shown: bool = False) -> Sighting:
        return self.look.only(step.thing, [step.thing.home.support, 0.0, step.end.support], "object", as_shown)

    def preview(self, can_push: bool) -> list[Errand]:
        """The steps that depend on no other. Raises if one of their things is missing or ambiguous."""
        if not can_push and any(step.push for step in self.steps):
            raise InputError("This skill has a push, and the learned policy only carries. Use the geometric executor.")
        if self.seen.holding:
            raise TaskError(HOLDING)
        errands: list[Errand] = []
        for number, step in enumerate(self.steps):
            if not step.dependent:
                try:
                    errands.append(Errand.of(step, self.look, self.find(step, self.as_shown), self.as_shown))
                except TaskError as error:
                    raise TaskError(f"{self._name(number)} cannot start, so nothing moved. {error}") from error
        return errands

    def _name(self, number: int) -> str:
        return f"Step {number + 1} of {len(self.steps)}"

    def run(self, plan: Planner, can_push: bool, on_success: Callable[[], None] = lambda: None) -> None:
        """Raises unless every step was seen to work. `on_success` follows each one that did."""
        self.preview(can_push)
        self.reports, done = [], list[Errand]()
        for number, step in enumerate(self.steps):
            self.reports.append(report := Report())
            try:
                done = [errand for errand in done if np.linalg.norm(errand.step.end.xy - step.thing.home.xy) > 0.02]
                first = Errand.of(step, self.look, self.find(step, self.as_shown), self.as_shown)
                done.append(self.fulfil(first, plan, report))
                on_success()
            except TaskError as error:
                raise type(error)(f"{self._name(number)} failed. {error}") from error
        for errand in done[:-1]:
            if not delivered(errand, self.look):
                number = next(n for n, step in enumerate(self.steps) if step is errand.step)
                self.reports[number].success = False
                raise TaskError(f"{self._name(number)} failed. A later step knocked its object out of place.")

    def fulfil(self, first: Errand, plan: Planner, report: Report) -> Errand:
        """Try an errand until it is seen to be done, each time from where the thing then is."""
        errand = first
        while not errand.is_done:
            if report.attempts == ATTEMPTS:
                raise TaskError(f"{report.failures[-1]} That was the last of {ATTEMPTS} attempts.")
            report.attempts += 1
            agent = plan(replace(errand, headroom=_HEADROOM * (report.attempts - 1)))
            try:
                trouble = self._attempt(_until_dropped(agent))
            finally:
                report.depth_grasps += isinstance(agent, Guarded) and agent.helped
            if self.seen.holding:
                raise TaskError(f"The gripper still holds the object.{trouble} Run `trajskill home --release`.")
            if disturbed(errand, self.look):
                raise TaskError(f"Something else was knocked out of its place.{trouble}")
            if delivered(errand, self.look):
                break
            if not (again := self._anew(errand)):
                raise TaskError(f"The object is not at its destination, and cannot be told anywhere else.{trouble}")
            moved, errand = np.linalg.norm(again.start.xy - errand.start.xy) > 0.02, again
            if not errand.is_done:
                report.failures.append(
                    f"The object {'is not at its destination' if moved else 'was not taken'}.{trouble}"
                )
        report.success = True
        return errand

    def _attempt(self, agent: Agent) -> str:
        """Act, withdraw and look. Gives what the agent complained of."""
        trouble = ""
        try:
            self.body.drive(agent)
        except FaultError:
            raise
        except TaskError as error:
            trouble = f" {error}"
        self.body.drive(withdraw)
        self.look_again()
        return trouble

    def _anew(self, errand: Errand) -> Errand | None:
        fallen = tumbled(errand, self.look)
        with suppress(TaskError):
            start = self.find(errand.step)
            if not fallen or (
                start.score > 0.7 and np.linalg.norm(start.xy - fallen.start.xy) < errand.step.thing.radius
            ):
                return replace(errand, look=self.look, start=errand.step.thing.settled(self.look.view, start))
        return fallen
