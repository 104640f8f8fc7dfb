"""A MetaWorld task shown by a sphere: the teacher does it, and the film has a sphere in place of the robot."""

import numpy as np

from trajskill_core.arrays import Array
from trajskill_sim.metaworld.teacher import FOLLOW_THROUGH, ShakyTeacher
from trajskill_sim.metaworld.world import PERIODS, World
from trajskill_sim.rendering import Capsule

FPS = 15
ATTEMPTS = 8
_RADIUS = 0.025
_STILL = 3  # frames of the empty scene at each end
_COLOURS = np.array([(0.95, 0.1, 0.85), (0.05, 0.9, 0.95), (0.6, 0.2, 1.0)])


def _perform(world: World, seed: int, rng: np.random.Generator) -> list[tuple[Array, Array]] | None:
    """The scene and the hand at each period of a successful run."""
    for attempt in range(ATTEMPTS):
        world.reset(seed)
        teacher, states = ShakyTeacher(rng, rng.uniform(0.2, 0.6)), [(world.snapshot(), world.truth[:3])]
        left = FOLLOW_THROUGH
        while left and len(states) < PERIODS // (1 if attempt else 2):
            left -= world.succeeded
            world.step(teacher(world))
            states.append((world.snapshot(), world.truth[:3]))
        if world.succeeded:
            return states
    return None


def film(world: World, seed: int) -> list[tuple[float, Array]] | None:
    """Seconds and pictures of a demonstration in the seed's layout; None if every attempt at one failed."""
    rng = np.random.default_rng([seed, 3])
    if not (states := _perform(world, seed, rng)):
        return None
    colour, pace = rng.choice(_COLOURS), rng.uniform(0.5, 1.5, 4)
    steps = np.interp(np.linspace(0, 3, rng.integers(24, 40)), range(4), pace).cumsum()
    chosen = np.interp(steps, steps[[0, -1]], [0, len(states) - 1]).round().astype(int)
    shown = [
        world.show_without_robot(scene, [Capsule(hand, hand + 1e-4, _RADIUS, colour)]).colour
        for scene, hand in (states[index] for index in chosen)
    ]
    before, after = (world.show_without_robot(states[index][0], []).colour for index in (0, -1))
    return [(index / FPS, image) for index, image in enumerate([before] * _STILL + shown + [after] * _STILL)]
