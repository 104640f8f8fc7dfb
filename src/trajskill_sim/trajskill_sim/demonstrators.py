"""Demonstrations by a hand or a sphere. They are animations for the camera, and never training data."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trajskill_core.arrays import Array, interpolate
from trajskill_core.camera import Frame
from trajskill_core.errors import InputError
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.paths import draw_path
from trajskill_sim.rendering import Capsule
from trajskill_sim.scene import Move, Scene

DEMONSTRATORS = ("hand", "sphere")
FPS = 15
_UP = np.array([0.0, 0.0, 1.0])
_LIGHT_SKIN, _DARK_SKIN = np.array([0.95, 0.76, 0.64]), np.array([0.42, 0.27, 0.19])


def _smooth(fraction: Array) -> Array:
    """Minimum-jerk easing, as human reaches have."""
    return fraction**3 * (10 - 15 * fraction + 6 * fraction**2)


def _chain(points: list[Array], radius: float, colour: Array) -> list[Capsule]:
    return [Capsule(a, b, radius, colour) for a, b in pairwise(points)]


@dataclass(frozen=True)
class Hand:
    shoulder: Array
    skin: Array
    sleeve: Array
    bare: float  # length of uncovered forearm
    pitch: float  # of the hand, from horizontal

    def capsules(self, grasp: Array, opening: float) -> list[Capsule]:
        """Thumb and four fingers `opening` to either side of `grasp`, then palm, forearm and sleeve."""
        back = (self.shoulder - grasp) * [1, 1, 0]
        back /= np.linalg.norm(back)
        along = np.cos(self.pitch) * back + np.sin(self.pitch) * _UP
        side = np.cross(_UP, back) * np.sign(self.shoulder[1])
        top = np.cross(along, side) * np.sign(self.shoulder[1])
        wrist = grasp + 0.135 * along + 0.025 * top
        parts = []
        for spread in (0.024, 0.008, -0.008, -0.024):
            knuckle = grasp + 0.06 * along + 0.022 * side + (spread + 0.012) * top
            joint = grasp + 0.03 * along + (opening + 0.018) * side + (spread + 0.008) * top
            tip = grasp + 0.002 * along + (opening + 0.007) * side + 0.8 * spread * top + 0.008 * _UP
            parts += [Capsule(wrist + 0.5 * spread * top, knuckle, 0.015, self.skin)]
            parts += _chain([knuckle, joint, tip], 0.008, self.skin)
        root, tip = grasp + 0.08 * along - 0.02 * side + 0.028 * top, grasp - (opening + 0.009) * side + 0.008 * _UP
        parts += [Capsule(wrist, root, 0.018, self.skin)]
        parts += _chain([root, tip + 0.04 * along + 0.012 * (top - side), tip], 0.01, self.skin)
        forearm = 0.9 * back + 0.44 * _UP
        parts += [Capsule(wrist, wrist + 0.1 * forearm, 0.026, self.skin)]
        parts += [Capsule(wrist + 0.1 * forearm, wrist + 0.3 * forearm, 0.032, self.skin)]
        return [*parts, Capsule(wrist + self.bare * forearm, wrist + 1.1 * forearm, 0.043, self.sleeve)]


class Demonstration:
    """One showing of `move`. For scoring: the food's true `path`, its place in each frame (`food`), and the frames
    of `grasp` and `release`."""

    def __init__(self, scene: Scene, move: Move, demonstrator: str = "hand") -> None:
        if demonstrator not in DEMONSTRATORS:
            raise InputError(f"Unknown demonstrator {demonstrator!r}. Choose from {', '.join(DEMONSTRATORS)}.")
        rng = np.random.default_rng([scene.seed, 3])
        self.move, self.path = move, draw_path(scene, move, rng, scatter=0.015)
        bearing = rng.choice([-1, 1]) * np.radians(rng.uniform(40, 125))
        outward = np.array([np.cos(bearing), np.sin(bearing), 0])
        skin = _LIGHT_SKIN + rng.random() * (_DARK_SKIN - _LIGHT_SKIN)
        shoulder = np.array([0.5, 0, 0.5]) + 1.6 * outward
        hand = Hand(shoulder, skin, rng.uniform(0.1, 0.8, 3), rng.uniform(0.1, 0.3), rng.uniform(0.6, 1.0))
        self.hand, self._sphere_colour = hand if demonstrator == "hand" else None, rng.uniform(0.1, 0.9, 3)
        outside = np.array([0.5, 0, 0.34]) + 1.05 * outward
        self._reach, self.food, self._opening = self._script(outside, rng)

    def _script(self, outside: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Per frame: where the demonstrator grasps, where the food is, and how open the fingers are."""
        pace = rng.uniform(0.75, 1.4)

        def ramp(shortest: float, longest: float) -> Array:
            return np.linspace(0, 1, round(rng.uniform(shortest, longest) * pace * FPS) + 1)[1:]

        def reach(point: Array) -> Array:
            t = _smooth(ramp(0.9, 1.2))[:, None]
            return (1 - t) ** 2 * outside + 2 * t * (1 - t) * (point + 0.24 * _UP) + t**2 * point

        carry = _smooth(ramp(1.6, 2.4))
        if rng.random() < 0.4:  # hesitate on the way
            split = rng.uniform(0.3, 0.7)
            first, second = _smooth(ramp(0.9, 1.3)), _smooth(ramp(0.9, 1.3))
            carry = np.concatenate([split * first, split + 0 * ramp(0.2, 0.7), split + (1 - split) * second])
        start, end, closing, opening = self.path[0], self.path[-1], ramp(0.25, 0.5), ramp(0.25, 0.5)
        carried = interpolate(carry, np.linspace(0, 1, len(self.path)), self.path)
        before = np.vstack(
            [np.tile(outside, (len(ramp(0.3, 0.5)), 1)), reach(start), np.tile(start, (len(closing), 1))]
        )
        after = np.vstack([np.tile(end, (len(opening), 1)), reach(end)[::-1], np.tile(outside, (5, 1))])
        grasp = np.vstack([before, carried, after])
        tremor = rng.normal(0, rng.uniform(0.0003, 0.0015), grasp.shape)
        held = carried + tremor[len(before) : -len(after)]
        food = np.vstack([np.tile(start, (len(before), 1)), held, np.tile(end, (len(after), 1))])
        times = np.cumsum([len(before) - len(closing), len(closing), len(carried), len(opening)])
        self.grasp, self.release = len(before) - 1, len(before) + len(carried) - 1
        return grasp + tremor, food, np.interp(np.arange(len(grasp)), times, [0.025, 0, 0, 0.025])

    def __len__(self) -> int:
        return len(self._reach)

    def capsules(self, index: int) -> list[Capsule]:
        """The demonstrator in frame `index`."""
        grasp, opening = self._reach[index], self.move.food.kind.rest + self._opening[index]
        if self.hand:
            return self.hand.capsules(grasp, opening)
        centre = grasp + (opening + 0.028) * _UP
        return [Capsule(centre, centre + 1e-4 * _UP, 0.032, self._sphere_colour)]

    def show(self, kitchen: AnyKitchen, index: int) -> Frame:
        """Pose frame `index` in the kitchen and take its picture."""
        kitchen.place(self.move.food, self.food[index], self.move.food.yaw)
        return kitchen.render(self.capsules(index))
