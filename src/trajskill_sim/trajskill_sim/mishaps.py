"""What goes wrong, once, in a benchmark's run: the object is nudged as the tool nears it, or slips from the fingers."""

import numpy as np

from trajskill_core.robot import TOOL, Observation
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.scene import Move, is_free

NUDGE = 0.05


class Mishap:
    """Call it with every frame. `kind` is none, nudge or drop."""

    def __init__(self, kind: str, kitchen: AnyKitchen, move: Move) -> None:
        self._kind, self._kitchen, self._move = kind, kitchen, move
        self._rng = np.random.default_rng([kitchen.scene.seed, 17])
        self._near, self._share = self._rng.uniform(0.08, 0.25), self._rng.uniform(0.25, 0.7)
        self._slippery_until, self.happened = -np.inf, False

    def __call__(self, seen: Observation) -> None:
        kitchen, food, goal = self._kitchen, self._move.food, self._move.destination
        position = kitchen.pose(food)[0]
        if self._kind == "nudge" and not self.happened and np.linalg.norm(seen.state[TOOL][:3] - position) < self._near:
            bearings = self._rng.uniform(0, 2 * np.pi, 200)
            spots = position[:2] + NUDGE * np.column_stack([np.cos(bearings), np.sin(bearings)])
            others = [item for item in kitchen.scene.loose if item is not food]
            room = np.min([np.linalg.norm(spots - item.xy, axis=1) - item.kind.radius for item in others], axis=0)
            best = np.argmax(np.where(is_free(food.kind, spots, others), np.inf, room))
            kitchen.place(food, np.append(spots[best], position[2]))
            self.happened = True
        if self._kind == "drop":
            travelled = np.linalg.norm(position[:2] - food.xy) / np.linalg.norm(goal.xy - food.xy)
            if not self.happened and travelled > self._share:
                self._slippery_until, self.happened = seen.time + 0.25, True
            kitchen.set_slippery(seen.time < self._slippery_until)
