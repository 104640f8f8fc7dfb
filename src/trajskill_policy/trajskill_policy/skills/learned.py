"""The learned route's agent for an errand."""

from collections.abc import Callable
from typing import Any

import numpy as np

from trajskill_core.arrays import Array, limit_norm
from trajskill_core.errors import TaskError
from trajskill_core.robot import Observation
from trajskill_core.tracks import Tracks
from trajskill_policy.skills.errands import TALL, Errand
from trajskill_policy.skills.grasping import roomier_grasp

_ASTRAY = 0.012  # metres


def plan_learned(errand: Errand, attempt_for: Callable[[Tracks], Any]) -> "Guarded":
    """`attempt_for` generates a video and starts the policy on it.

    If the policy reads the video as ending somewhere else than the tracks do, they are bent the other way, once.
    """
    attempt = attempt_for(errand.tracks())
    error = attempt.read(errand.look.frame.camera).path[-1, :2] - errand.path[-1, :2]
    if np.linalg.norm(error) > _ASTRAY:
        attempt = attempt_for(errand.tracks(bend=-limit_norm(error, 0.03)))
    return Guarded(attempt, errand)


class Guarded:
    """The policy's own actions, checked against depth: a cramped grasp is moved aside, and a blocked path refused."""

    def __init__(self, attempt: Any, errand: Errand) -> None:
        self._attempt, self._errand, self._checked, self.helped = attempt, errand, False, False
        self.path, self.grasp = errand.in_base(errand.path), np.append(errand.in_base(errand.path)[0], 0)

    def _check_path(self) -> None:
        errand = self._errand
        needed = errand.least_height(self.path, 0.005)
        underside = self.path[:, 2] - errand.look.cell.table_height - errand.step.thing.top / 2
        if ((needed > TALL) & (underside < needed + 0.01)).any():
            raise TaskError("The policy's path came too near something tall, so it was not taken.")

    def __call__(self, seen: Observation) -> Array:
        chunk: Array = self._attempt(seen)
        self.path, self.grasp = self._attempt.path, self._attempt.grasp
        if not self._checked:
            self._attempt.aim = roomier_grasp(self._errand, self.grasp)
            self.helped = self._attempt.aim is not None
            self._check_path()
            self._checked = True
        return chunk
