"""Kitchen layouts and looks, drawn from a seed."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_core.arrays import Array
from trajskill_core.camera import Camera
from trajskill_sim.catalogue import DESTINATIONS, FOODS, OBSTACLE, PUSHED, Kind

CAMERA_SIZE = (576, 384)
CAMERA_FOVY = 41.0
CAMERA_POSITION, CAMERA_TARGET = np.array([1.24, 0, 0.68]), np.array([0.45, 0, 0.07])
CAMERA_SHIFT, CAMERA_TILT = 0.03, np.radians(3)
AREA_MIN, AREA_MAX = np.array([0.35, -0.34]), np.array([0.68, 0.34])
DETOUR = 0.18
"""How far from an obstacle's centre a carry passes: the Franka's hand is 20 cm wide."""


@dataclass(frozen=True)
class Item:
    kind: Kind
    xy: Array
    yaw: float
    colour: Array

    @classmethod
    def draw(cls, kind: Kind, xy: Array, rng: np.random.Generator) -> "Item":
        colour = np.clip(np.array(kind.colour) * rng.uniform(0.85, 1.1) + rng.uniform(-0.05, 0.05, 3), 0, 1)
        return cls(kind, xy, rng.uniform(-np.pi, np.pi), colour)

    @property
    def position(self) -> Array:
        return np.append(self.xy, self.kind.rest)


@dataclass(frozen=True)
class Move:
    food: Item
    destination: Item
    offset: Array = field(default_factory=lambda: np.zeros(2))  # of its place, from the destination's centre
    push: bool = False

    def __str__(self) -> str:
        return f"the {self.food.kind.name} to the {self.destination.kind.name}"


@dataclass(frozen=True)
class Scene:
    """The task is the first food into the first destination."""

    seed: int  # also draws the counter, walls and light
    camera: Camera
    foods: tuple[Item, ...]
    destinations: tuple[Item, ...]
    obstacle: Item | None = None
    world: int | None = None  # the seed of a world unlike the shipped weights' own: see `worlds`

    @property
    def move(self) -> Move:
        return Move(self.foods[0], self.destinations[0], push=self.foods[0].kind.name == PUSHED.name)

    @property
    def loose(self) -> tuple[Item, ...]:
        """What a careless arm can displace."""
        return (*self.foods, *self.destinations, *([self.obstacle] if self.obstacle else []))


def draw_camera(rng: np.random.Generator, position: Array = CAMERA_POSITION) -> Camera:
    forward = (CAMERA_TARGET - position) / np.linalg.norm(CAMERA_TARGET - position)
    right = np.cross(forward, [0, 0, 1]) / np.linalg.norm(forward[:2])
    tilt = Rotation.from_euler("xyz", rng.uniform(-CAMERA_TILT, CAMERA_TILT, 3)).as_matrix()
    pose = np.eye(4)
    pose[:3, :3] = np.column_stack([right, np.cross(forward, right), forward]) @ tilt
    pose[:3, 3] = position + rng.uniform(-CAMERA_SHIFT, CAMERA_SHIFT, 3)
    width, height = CAMERA_SIZE
    focal = height / 2 / np.tan(np.radians(CAMERA_FOVY / 2))
    return Camera(CAMERA_SIZE, np.array([focal, focal, (width - 1) / 2, (height - 1) / 2]), pose)


def is_free(kind: Kind, xy: Array, others: list[Item]) -> Array:
    """Whether `kind` at (..., 2) is on the work area, in view, and leaves the open gripper room."""
    free = np.asarray(((xy >= AREA_MIN) & (xy <= AREA_MAX)).all(axis=-1))
    for other in others:
        offset = xy - other.xy
        gap = 0.01 if kind.floor and other.kind.floor else 0.035
        apart = max(kind.radius, 0.04) + max(other.kind.radius, 0.04) + gap
        if other.kind is OBSTACLE:
            apart = 0.17
            hidden = (np.abs(offset[..., 1]) < 0.08) & (offset[..., 0] < 0) & (offset[..., 0] > -0.26)
            free &= ~hidden
        free &= np.linalg.norm(offset, axis=-1) >= apart
    return free


def passing_point(start: Array, end: Array, obstacle: Array, side: int) -> Array:
    """Where a carry passes an obstacle: on the left of its travel for `side` 1, on the right for -1."""
    along = (end - start) / np.linalg.norm(end - start)
    return obstacle + side * DETOUR * np.array([-along[1], along[0]])


def is_reachable(xy: Array) -> bool:
    return bool(xy[0] > 0.32 and abs(xy[1]) < 0.42 and np.linalg.norm(xy) < 0.74)


def furnish(seed: int, rng: np.random.Generator, food: Item, goal: Item, obstacle: Item | None = None) -> Scene | None:
    """A scene around one move, with 3 or 4 foods and 2 destinations; None if they do not fit."""
    other_foods = [kind for kind in FOODS.values() if kind is not food.kind]
    other_goals = [kind for kind in DESTINATIONS.values() if kind is not goal.kind]
    kinds = [other_goals[rng.integers(len(other_goals))] if goal.kind.name == "basket" else DESTINATIONS["basket"]]
    kinds += [other_foods[i] for i in rng.permutation(len(other_foods))[: rng.integers(2, 4)]]
    placed = [food, goal, *([obstacle] if obstacle else [])]
    for kind in kinds:
        spots = rng.uniform(AREA_MIN, AREA_MAX, (200, 2))
        spots = spots[is_free(kind, spots, placed)]
        if not len(spots):
            return None
        placed.append(Item.draw(kind, spots[0], rng))
    second, *foods = placed[-len(kinds) :]
    return Scene(seed, draw_camera(rng), (food, *foods), (goal, second), obstacle)


def draw_scene(seed: int, obstacle: bool | None = None, banana_distance: float | None = None) -> Scene:
    """A quarter of the seeds have an obstacle midway along the move, unless `obstacle` decides.

    `banana_distance` gives the paper's task: the banana that far from the basket, centre to centre.
    """
    rng = np.random.default_rng([seed, 0])
    blocked = rng.random() < 0.25 if obstacle is None else obstacle
    food, goal = FOODS[rng.choice(list(FOODS))], DESTINATIONS[rng.choice(list(DESTINATIONS))]
    if banana_distance:
        food, goal, blocked = FOODS["banana"], DESTINATIONS["basket"], False
    while True:
        start, end = rng.uniform(AREA_MIN, AREA_MAX, (2, 2))
        if banana_distance:
            start = end + (start - end) * banana_distance / np.linalg.norm(start - end)
        destination, middle = Item.draw(goal, end, rng), (start + end) / 2
        if not is_free(food, start, [] if banana_distance else [destination]):
            continue
        open_sides = all(is_reachable(passing_point(start, end, middle, side)) for side in (1, -1))
        if blocked and not (open_sides and np.linalg.norm(start - end) > 0.42):
            continue
        carton = Item.draw(OBSTACLE, middle, rng) if blocked else None
        if scene := furnish(seed, rng, Item.draw(food, start, rng), destination, carton):
            return scene
