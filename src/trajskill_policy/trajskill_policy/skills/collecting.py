"""Training episodes from the geometric executor, which also makes the scene anew between them."""

import uuid
from dataclasses import replace

import numpy as np
from scipy import ndimage

from trajskill_core.arrays import Array
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.errors import InputError, TaskError
from trajskill_core.growing import GrowingDataset
from trajskill_core.hindsight import Recording, episodes_of
from trajskill_core.progress import Progress, ignore
from trajskill_core.robot import RATE_HZ, Observation
from trajskill_policy.execution import Agent
from trajskill_policy.skills.errands import HAND_ABOVE, HAND_REACH, Errand, Look
from trajskill_policy.skills.geometric import Carry, plan_geometrically
from trajskill_policy.skills.lesson import Step
from trajskill_policy.skills.steps import Performance, Report
from trajskill_policy.skills.tabletop import PITCH, grown
from trajskill_policy.skills.things import Sighting

_ROOM, _INSET = 0.045, 0.1  # metres from other things, and from the workspace's sides


class Keeper:
    """A planner that films each attempt. `keep` stores the last, if it was a carry of a thing that lay still."""

    def __init__(self, dataset: GrowingDataset, task: str) -> None:
        self._dataset, self._task, self.kept = dataset, task, 0
        self._agent: Agent | None = None
        self._rows: list[tuple[Observation, Array]] = []

    def __call__(self, errand: Errand) -> Agent:
        self._agent, self._rows = (agent := plan_geometrically(errand)), []

        def filmed(seen: Observation) -> Array:
            self._rows.append((replace(seen, frame=seen.frame.resized(MODEL_SIZE)), (chunk := agent(seen))[0]))
            return chunk

        return filmed

    def keep(self) -> None:
        agent, self._agent = self._agent, None
        if isinstance(agent, Carry) and not agent.nudged:
            time = np.array([seen.time for seen, _ in self._rows])
            ticks = np.arange(time[0], time[-1] + 0.5 / RATE_HZ, 1 / RATE_HZ)
            seen, actions = zip(*(self._rows[row] for row in np.abs(time - ticks[:, None]).argmin(axis=1)), strict=True)
            states, frames = np.array([one.state for one in seen]), [one.frame for one in seen]
            episodes = episodes_of(Recording(states, frames, self._task, np.array(actions)))
            self.kept += self._dataset.add(f"collected {uuid.uuid4().hex}", episodes, self._task)


def _somewhere_new(step: Step, look: Look, start: Sighting, rng: np.random.Generator) -> Errand:
    """An errand that lays the thing on a free part of the table, turned at random."""
    view, thing = look.view, step.thing
    taken = ndimage.binary_fill_holes(ndimage.binary_opening(view.occupied | ~view.known) | (view.height > 0.012))
    room = PITCH * ndimage.distance_transform_edt(~taken)
    free = (room > thing.radius + _ROOM) & ~grown(~look.reachable, _INSET) & ~view.within(start.xy, 0.15)
    if not (spots := view.centres[free & ~grown(view.height > HAND_ABOVE + 0.025, HAND_REACH + 0.03)]).size:
        raise TaskError("The table has no free spot to put the object back on. Clear some of it.")
    end = Sighting(rng.choice(spots), start.yaw + rng.uniform(-np.pi / 2, np.pi / 2), 0.0)
    along = np.linspace(0, 1, 48)[:, None]
    path = np.hstack([start.xy + along * (end.xy - start.xy), 0.14 * np.sin(np.pi * along) ** 0.5])
    return Errand.of(replace(step, destination=None, end=end, path=np.nan_to_num(path)), look, start, False)


def collect(performance: Performance, keeper: Keeper, repeats: int, seed: int, progress: Progress = ignore) -> None:
    """Run the skill `repeats` times. Between two runs the robot lays each object somewhere new."""
    if repeats > 1 and any(step.push or step.dependent for step in performance.steps):
        raise InputError("Only a skill whose steps each carry another object can be repeated: it must be undone.")
    rng = np.random.default_rng([seed, 18])
    for repeat in range(repeats):
        progress(repeat / repeats)
        for step in reversed(performance.steps) if repeat else ():
            errand = _somewhere_new(step, performance.look, performance.find(step), rng)
            try:
                performance.fulfil(errand, plan_geometrically, Report())
            except TaskError as error:
                raise type(error)(f"Putting the object back for run {repeat + 1} failed. {error}") from error
        performance.as_shown &= not repeat
        performance.run(keeper, can_push=True, on_success=keeper.keep)
