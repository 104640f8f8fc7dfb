"""The learned route's agent for an errand."""

from typing import Any

from trajskill_core.arrays import Array
from trajskill_core.robot import Observation
from trajskill_policy.skills.errands import Errand
from trajskill_policy.skills.grasping import check_room


class Guarded:
    """The policy's own actions, unless its grasp would land on a neighbour: it has only ever seen things lie apart."""

    def __init__(self, attempt: Any, errand: Errand) -> None:
        self._attempt, self._errand, self._checked = attempt, errand, False

    def __call__(self, seen: Observation) -> Array:
        chunk: Array = self._attempt(seen)
        self.path, self.grasp = self._attempt.path, self._attempt.grasp
        if not self._checked:
            check_room(self._errand, self.grasp)
            self._checked = True
        return chunk
