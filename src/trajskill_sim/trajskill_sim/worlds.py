"""Worlds unlike the shipped weights' own: other objects, destinations and counter, and a noisy camera elsewhere."""

import colorsys
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_core.arrays import Array
from trajskill_core.camera import Camera
from trajskill_sim.catalogue import OBSTACLE, Kind, Shape, Vector, disc, rod, wall
from trajskill_sim.layouts import scatter
from trajskill_sim.scene import AREA_MAX, AREA_MIN, CAMERA_POSITION, CAMERA_TARGET, Item, Scene, draw_camera

FURTHEST_VIEW = np.radians(45)
_ELEVATIONS = np.radians([30, 72])


def _colour(rng: np.random.Generator) -> Vector:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.3, 0.95), rng.uniform(0.35, 0.95))


def _objects(rng: np.random.Generator) -> list[Kind]:
    def kind(name: str, radius: float, rest: float, *shapes: Shape, round: bool = False) -> Kind:
        return Kind(name, _colour(rng), radius, 2 * rest, shapes, rest, round=round, mass=rng.uniform(0.05, 0.2))

    def drum(radius: float, half: float) -> tuple[Shape, Shape]:
        """It stands on a box inside it: see `disc`."""
        return Shape("cylinder", (radius, half - 0.001)), Shape("box", (0.7 * radius, 0.7 * radius, half))

    block, sponge = rng.uniform([0.02, 0.015, 0.015], [0.04, 0.026, 0.028]), rng.uniform([0.04, 0.022], [0.05, 0.028])
    (can, tall), (mug, deep) = rng.uniform([0.02, 0.025], [0.029, 0.042], (2, 2))
    ball, (bottle, long) = rng.uniform(0.02, 0.028), rng.uniform([0.017, 0.025], [0.022, 0.038])
    label = Shape("cylinder", (can + 0.0005, tall / 2), colour=_colour(rng), solid=False)
    scourer = Shape("box", (*sponge, 0.002), (0, 0, 0.014), colour=_colour(rng), solid=False)
    handle, cap = Shape("box", (0.012, 0.004, deep / 2), (mug + 0.008, 0, 0)), _colour(rng)
    neck = rod((long + bottle, 0, 0), (long + bottle + 0.01, 0, 0), 0.008, cap, solid=False)
    head = Shape("box", (0.013, 0.028, 0.014), (0.035, 0, 0), colour=_colour(rng))
    return [
        kind("block", np.hypot(*block[:2]), block[2], Shape("box", tuple(block))),
        kind("sponge", np.hypot(*sponge), 0.015, Shape("box", (*sponge, 0.015)), scourer),
        kind("can", can, tall, *drum(can, tall), label, round=True),
        kind("mug", mug + 0.02, deep, *drum(mug, deep), handle),
        kind("ball", ball, ball, Shape("sphere", (ball,)), round=True),
        kind("bottle", long + bottle + 0.018, bottle, rod((-long, 0, 0), (long, 0, 0), bottle), neck),
        kind("mallet", 0.068, 0.014, Shape("box", (0.05, 0.01, 0.014), (-0.016, 0, 0)), head),
    ]


def _destinations(rng: np.random.Generator) -> list[Kind]:
    half, rim, radius, deep = rng.uniform([0.08, 0.012, 0.092, 0.025], [0.09, 0.025, 0.11, 0.045])
    turns = np.arange(4) * np.pi / 2
    sides = [
        Shape("box", (0.004, half, rim / 2), (half * np.cos(a), half * np.sin(a), rim / 2), (a, 0, 0)) for a in turns
    ]
    tray = (Shape("box", (half, half, 0.002), (0, 0, 0.002)), *sides)
    bowl, board = (
        (*disc(radius, 0.005, _colour(rng)), *wall(radius, 0, deep)),
        Shape("box", (0.1, 0.075, 0.007), (0, 0, 0.007)),
    )
    return [
        Kind("tray", _colour(rng), 1.42 * half, rim, tray, floor=0.004, inner=half),
        Kind("bowl", _colour(rng), radius + 0.004, deep, bowl, floor=0.005),
        Kind("board", _colour(rng), 0.125, 0.022, (board,), floor=0.014, inner=0.075),
    ]


def _camera(rng: np.random.Generator) -> Camera:
    """Its line of sight is 10° to 45° from the kitchen's."""
    usual = CAMERA_POSITION - CAMERA_TARGET
    while True:
        axis = np.cross(usual, rng.normal(size=3))
        turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(np.radians(10), FURTHEST_VIEW))
        offset = turn.apply(usual) * rng.uniform(1.05, 1.2)
        if _ELEVATIONS[0] < np.arcsin(offset[2] / np.linalg.norm(offset)) < _ELEVATIONS[1]:
            return draw_camera(rng, CAMERA_TARGET + offset)


@dataclass(frozen=True)
class World:
    seed: int
    camera: Camera
    objects: list[Kind]
    destinations: list[Kind]

    @classmethod
    def draw(cls, seed: int) -> "World":
        rng = np.random.default_rng([seed, 10])
        return cls(seed, _camera(rng), _objects(rng), _destinations(rng))

    def scene(self, seed: int) -> Scene:
        """Three or four of its objects and two of its destinations, and for a quarter of the seeds the carton."""
        rng = np.random.default_rng([seed, 14])
        count, blocked = rng.integers(3, 5), rng.random() < 0.25
        kinds = [self.destinations[n] for n in rng.permutation(3)[:2]]
        kinds += [self.objects[n] for n in rng.permutation(len(self.objects))[:count]]
        middle: Array = (AREA_MIN + AREA_MAX) / 2
        items = [Item.draw(kind, middle, rng) for kind in (*[OBSTACLE] * blocked, *kinds)]
        placed = scatter(items, [np.inf] * len(items), self.camera, rng)
        foods, destinations = tuple(placed[-count:]), tuple(placed[-count - 2 : -count])
        return Scene(seed, self.camera, foods, destinations, placed[0] if blocked else None, self.seed)
