"""What can stand on the counter, as primitive shapes that any simulator can build."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

Vector = tuple[float, ...]


@dataclass(frozen=True)
class Shape:
    kind: str  # a MuJoCo geom type
    size: Vector  # MuJoCo's half sizes
    position: Vector = (0, 0, 0)
    euler: Vector = (0, 0, 0)  # intrinsic z, y, x
    colour: Vector | None = None  # the item's own if None
    solid: bool = True


@dataclass(frozen=True)
class Kind:
    """A food's origin is its grasp point and its x axis its length; the others' origin is on the counter."""

    name: str
    colour: Vector
    radius: float  # of the footprint
    height: float
    shapes: tuple[Shape, ...]
    rest: float = 0.0  # height of the origin above its support
    floor: float = 0.0  # a destination's inner surface
    round: bool = False  # grasped alike at every yaw
    mass: float = 0.08
    inner: float = 0.0  # the radius within which a food is in a destination, where that is not its footprint's


def rod(a: Vector, b: Vector, radius: float, colour: Vector | None = None, solid: bool = True) -> Shape:
    along = np.subtract(b, a)
    length = float(np.linalg.norm(along))
    euler = (np.arctan2(along[1], along[0]), np.arccos(along[2] / length), 0)
    return Shape("capsule", (radius, length / 2), tuple(np.add(a, b) / 2), euler, colour, solid)


def wall(radius: float, low: float, high: float, colour: Vector | None = None, solid: bool = True) -> list[Shape]:
    sides, thickness = 14, 0.003 if solid else 0.0045
    size = (thickness, (radius + thickness) * np.tan(np.pi / sides), (high - low) / 2)
    return [
        Shape("box", size, (radius * np.cos(a), radius * np.sin(a), (low + high) / 2), (a, 0, 0), colour, solid)
        for a in np.arange(sides) * 2 * np.pi / sides
    ]


def disc(radius: float, top: float, colour: Vector) -> list[Shape]:
    # A box carries the load: MuJoCo gives a cylinder's face a single contact point, on which things rock.
    support = Shape("box", (0.7 * radius, 0.7 * radius, top / 2 - 2e-4), (0, 0, top / 2), colour=colour)
    return [support, Shape("cylinder", (radius, top / 2), (0, 0, top / 2), colour=colour, solid=False)]


_LEAF, _STEM = (0.2, 0.55, 0.15), (0.28, 0.2, 0.08)
_CURVE = [(-0.06, 0.014, 0), (-0.024, -0.002, 0), (0.024, -0.002, 0), (0.06, 0.014, 0)]
_BANANA = (
    *(rod(a, b, 0.016) for a, b in pairwise(_CURVE)),
    rod((0.068, 0.018, 0), (0.08, 0.026, 0), 0.005, _STEM, solid=False),
)
_APPLE = (Shape("sphere", (0.027,)), rod((0, 0, 0.022), (0.003, 0, 0.032), 0.003, _STEM, solid=False))
_CARROT = (
    rod((-0.025, 0, 0), (0.03, 0, 0), 0.015),
    rod((-0.055, 0, -0.005), (-0.025, 0, -0.002), 0.01),
    rod((0.045, 0, 0), (0.066, 0.006, 0.002), 0.006, _LEAF, solid=False),
)
_AUBERGINE = (rod((-0.028, 0, 0), (0.028, 0, 0), 0.022), rod((0.042, 0, 0), (0.054, 0, 0), 0.011, _LEAF, False))
_LIME = (rod((-0.008, 0, 0), (0.008, 0, 0), 0.021),)
_BROWNIE = (
    Shape("box", (0.036, 0.021, 0.017)),
    Shape("box", (0.03, 0.004, 0.001), (0, 0, 0.017), colour=(0.95, 0.9, 0.8), solid=False),
)
FOODS = {
    kind.name: kind
    for kind in (
        Kind("banana", (0.96, 0.82, 0.15), 0.078, 0.032, _BANANA, rest=0.016, mass=0.11),
        Kind("apple", (0.8, 0.1, 0.1), 0.03, 0.054, _APPLE, rest=0.027, round=True, mass=0.1),
        Kind("carrot", (0.96, 0.45, 0.06), 0.066, 0.03, _CARROT, rest=0.015, mass=0.06),
        Kind("aubergine", (0.36, 0.13, 0.46), 0.058, 0.044, _AUBERGINE, rest=0.022, mass=0.12),
        Kind("lime", (0.4, 0.72, 0.14), 0.03, 0.042, _LIME, rest=0.021, mass=0.06),
        Kind("brownie", (0.33, 0.18, 0.1), 0.042, 0.034, _BROWNIE, rest=0.017, mass=0.06),
    )
}

_WEAVE = (0.48, 0.31, 0.14)
_BASKET = (
    *disc(0.108, 0.005, (0.62, 0.46, 0.26)),
    *wall(0.108, 0, 0.048),
    *wall(0.108, 0.016, 0.022, _WEAVE, solid=False),
    *wall(0.108, 0.041, 0.049, _WEAVE, solid=False),
)
_PLATE = (*disc(0.103, 0.005, (0.93, 0.94, 0.96)), *wall(0.103, 0, 0.016))
_PAN = (*disc(0.105, 0.005, (0.2, 0.2, 0.22)), *wall(0.105, 0, 0.032))
DESTINATIONS = {
    kind.name: kind
    for kind in (
        Kind("basket", (0.76, 0.57, 0.3), 0.112, 0.049, _BASKET, floor=0.005),
        Kind("plate", (0.35, 0.55, 0.85), 0.107, 0.016, _PLATE, floor=0.005),
        Kind("pan", (0.45, 0.46, 0.5), 0.109, 0.032, _PAN, floor=0.005),
    )
}

_CARTON = (
    Shape("box", (0.026, 0.026, 0.065), (0, 0, 0.065)),
    Shape("box", (0.0265, 0.0265, 0.022), (0, 0, 0.065), colour=(0.15, 0.4, 0.8), solid=False),
    Shape("cylinder", (0.012, 0.005), (0, 0, 0.135), colour=(0.15, 0.4, 0.8), solid=False),
)
OBSTACLE = Kind("carton", (0.92, 0.94, 0.95), 0.037, 0.14, _CARTON, mass=0.3)

_TIN = (
    Shape("box", (0.046, 0.043, 0.02)),
    Shape("box", (0.03, 0.027, 0.001), (0, 0, 0.02), colour=(0.9, 0.8, 0.3), solid=False),
)
PUSHED = Kind("tin", (0.15, 0.35, 0.6), 0.063, 0.04, _TIN, rest=0.02, mass=0.15)
"""Too wide for the gripper."""
_MAT = (Shape("cylinder", (0.075, 0.0004), (0, 0, 0.0004), solid=False),)
SPOT = Kind("counter", (0, 0, 0), 0.06, 0.004, (), floor=0.0001)
"""A bare part of the counter, as a destination. Nothing marks it."""
MAT = Kind("mat", (0.7, 0.2, 0.2), 0.075, 0.004, _MAT, floor=0.0001, inner=0.04)
