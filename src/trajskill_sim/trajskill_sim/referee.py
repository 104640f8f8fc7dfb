"""Scores an attempt from simulator truth."""

from dataclasses import dataclass, replace

import numpy as np

from trajskill_core.arrays import Array
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.scene import Move

DISPLACED = 0.02
"""Anything else that ends further than this from its start was displaced."""
_LIFTED = 0.03


@dataclass(frozen=True)
class Verdict:
    success: bool
    pick: bool  # the food was lifted in the gripper
    reason: str  # why not, if not
    carried: Array  # (N, 3) where the food was while the robot touched it

    @classmethod
    def refused(cls, reason: str) -> "Verdict":
        """Of an attempt that never started."""
        return cls(False, False, reason, np.empty((0, 3)))

    def after(self, fault: str) -> "Verdict":
        """An attempt that ended in a fault failed, wherever the food is."""
        return replace(self, success=False, reason=f"{fault} {self.reason}".strip()) if fault else self


class Referee:
    def __init__(self, kitchen: Kitchen, move: Move) -> None:
        self._kitchen, self._move = kitchen, move
        self._carried: list[Array] = []

    def watch(self) -> None:
        """Call at every frame of the attempt."""
        if self._kitchen.touches_robot(self._move.food):
            self._carried.append(self._kitchen.pose(self._move.food)[0])

    def verdict(self) -> Verdict:
        """Let things settle. The food must rest in the destination, released, with nothing else displaced."""
        kitchen, food, goal = self._kitchen, self._move.food, self._move.destination
        kitchen.advance(0.8)
        before = kitchen.pose(food)[0]
        kitchen.advance(0.2)
        position = kitchen.pose(food)[0]
        carried = np.reshape(self._carried, (-1, 3))
        pick = bool((carried[:, 2] > food.kind.rest + _LIFTED).any())
        inside = np.linalg.norm(position[:2] - goal.xy) < goal.kind.radius - 0.01
        low = position[2] < goal.kind.height + food.kind.rest
        faults = {
            f"the {food.kind.name} was never lifted": not pick,
            f"the {food.kind.name} is not in the {goal.kind.name}": not (inside and low),
            f"the {food.kind.name} was not released": kitchen.touches_robot(food),
            f"the {food.kind.name} is still moving": np.linalg.norm(position - before) > 0.004,
        }
        for item in kitchen.scene.loose:
            moved = np.linalg.norm(kitchen.pose(item)[0] - item.position) > DISPLACED
            faults[f"the {item.kind.name} was displaced"] = item is not food and moved
        reason = next((fault for fault, found in faults.items() if found), "")
        return Verdict(not reason, pick, reason, carried)
