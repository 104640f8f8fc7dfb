"""Scores an attempt from simulator truth."""

from dataclasses import dataclass, replace

import numpy as np

from trajskill_core.arrays import Array
from trajskill_sim.any_kitchen import AnyKitchen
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
    """Of one move, or of several that must all be right."""

    def __init__(self, kitchen: AnyKitchen, *moves: Move) -> None:
        self._kitchen, self._moves = kitchen, moves
        self._carried: list[list[Array]] = [[] for _ in moves]

    def watch(self) -> None:
        """Call at every frame of the attempt."""
        for move, carried in zip(self._moves, self._carried, strict=True):
            if self._kitchen.touches_robot(move.food):
                carried.append(self._kitchen.pose(move.food)[0])

    def verdict(self) -> Verdict:
        """Let things settle. Each food must rest in its destination, released, with nothing else displaced."""
        kitchen, faults, picks = self._kitchen, dict[str, object](), []
        kitchen.advance(0.8)
        earlier = [kitchen.pose(move.food)[0] for move in self._moves]
        kitchen.advance(0.2)
        for move, before, carried in zip(self._moves, earlier, self._carried, strict=True):
            food, goal, position = move.food.kind, move.destination.kind, kitchen.pose(move.food)[0]
            picks.append(any(point[2] > food.rest + _LIFTED for point in carried))
            inside = np.linalg.norm(position[:2] - move.destination.xy) < (goal.inner or goal.radius) - 0.01
            low = position[2] < goal.height + food.rest
            faults |= {
                f"the {food.name} was {'lifted' if move.push else 'never lifted'}": picks[-1] == move.push,
                f"the {food.name} is not in the {goal.name}": not (inside and low),
                f"the {food.name} was not released": kitchen.touches_robot(move.food),
                f"the {food.name} is still moving": np.linalg.norm(position - before) > 0.004,
            }
        for item in kitchen.scene.loose:
            moved = np.linalg.norm(kitchen.pose(item)[0] - item.position) > DISPLACED
            faults[f"the {item.kind.name} was displaced"] = moved and all(
                item.kind is not move.food.kind for move in self._moves
            )
        reason = next((fault for fault, found in faults.items() if found), "")
        return Verdict(not reason, all(picks), reason, np.reshape(self._carried[0], (-1, 3)))
