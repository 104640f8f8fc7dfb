"""The teacher of training data and demonstrations: MetaWorld's scripted experts, with their worst habits mended."""

import numpy as np

from trajskill_core.arrays import Array
from trajskill_sim.metaworld.world import World, scripted_command

FOLLOW_THROUGH = 6
"""Periods for which the teacher carries on after success, which comes short of the goal."""
_BORROWED = {"push-back": "hand-insert"}  # its own expert often shoves the block aside
_GAIN = dict.fromkeys(("handle-pull-side", "peg-unplug-side", "peg-insert-side", "shelf-place"), 0.4)  # they overshoot


def teach(world: World) -> Array:
    """The action for the world's true state. The teacher has no memory, so it can label any state."""
    gain = _GAIN.get(world.task, 1)
    return world.action_for(
        scripted_command(_BORROWED.get(world.task, world.task), world.truth) * [gain, gain, gain, 1]
    )


class ShakyTeacher:
    """The teacher at a pace of its own, with now and then a push that fades."""

    def __init__(self, rng: np.random.Generator, strength: float) -> None:
        self._rng, self._strength, self._push = rng, strength, np.zeros(3)
        self._pace = 1 - strength * rng.uniform(0, 0.35)

    def __call__(self, world: World) -> Array:
        action, hand = teach(world), world.truth[:3]
        self._push *= 0.7
        if self._rng.random() < 0.15:
            self._push = self._rng.normal(0, 0.05 * self._strength, 3)
        return np.append(hand + self._pace * (action[:3] - hand) + self._push, action[3:])
