"""Scenes for skills: rearranged ones, chores of several moves, and a push."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from trajskill_core.arrays import Array, turned
from trajskill_core.camera import Camera
from trajskill_sim.catalogue import FOODS, MAT, OBSTACLE, PUSHED
from trajskill_sim.scene import AREA_MAX, AREA_MIN, Item, Move, Scene, draw_camera, is_free

NEW_LAYOUT = 0.2
"""The furthest that a task's object or destination is moved."""
_SIDE_BY_SIDE = 0.04


def _in_sight(item: Item, spots: Array, placed: Sequence[Item], camera: Camera) -> Array:
    """Whether an item at each spot is wholly in the picture, and not behind the carton."""
    rim = item.kind.radius * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    pixels = camera.project(np.pad(spots[:, None] + rim, [(0, 0), (0, 0), (0, 1)]))
    seen = np.all((pixels > 8) & (pixels < np.subtract(camera.size, 8)), axis=(1, 2))
    for carton in (other for other in placed if other.kind is OBSTACLE):
        sight = np.linspace(spots, spots + (camera.position[:2] - spots) * OBSTACLE.height / camera.position[2], 8)
        seen &= np.linalg.norm(sight - carton.xy, axis=-1).min(axis=0) > 0.07
    return seen


def scatter(items: Sequence[Item], reaches: Sequence[float], camera: Camera, rng: np.random.Generator) -> list[Item]:
    """Each item turned, on a free spot within its reach of where it was. The carton comes first, if there is one."""
    while True:
        placed: list[Item] = []
        for item, reach in zip(items, reaches, strict=True):
            spots = rng.uniform(AREA_MIN, AREA_MAX, (300, 2))
            fits = is_free(item.kind, spots, placed) & (np.linalg.norm(spots - item.xy, axis=1) <= reach)
            if not (fits := fits & _in_sight(item, spots, placed, camera)).any():
                break
            placed.append(replace(item, xy=spots[fits][0], yaw=rng.uniform(-np.pi, np.pi)))
        else:
            return placed


def rearranged(scene: Scene, moves: Sequence[Move]) -> tuple[Scene, list[Move]]:
    """The same things in a new layout, and the same moves among them. Bystanders go anywhere."""
    items = [*([scene.obstacle] if scene.obstacle else []), *scene.destinations, *scene.foods]
    used = {item.kind.name for move in moves for item in (move.food, move.destination)}
    rng, reaches = (
        np.random.default_rng([scene.seed, 15]),
        [NEW_LAYOUT if i.kind.name in used else np.inf for i in items],
    )
    while True:
        new = {item.kind.name: item for item in scatter(items, reaches, scene.camera, rng)}
        foods, destinations = (tuple(new[item.kind.name] for item in old) for old in (scene.foods, scene.destinations))
        after = replace(scene, foods=foods, destinations=destinations, obstacle=new.get(OBSTACLE.name))
        if not moves[0].push or _has_lane(after):
            return after, [
                replace(m, food=new[m.food.kind.name], destination=new[m.destination.kind.name]) for m in moves
            ]


def _spine(food: Item, offset: Array) -> Array:
    half = max(food.kind.radius - food.kind.rest, 0)
    return offset + np.linspace(-half, half, 7)[:, None] * [np.cos(food.yaw), np.sin(food.yaw)]


def side_by_side(first: Item, second: Item, destination: Item) -> Array:
    """Where the first lies from a destination's centre, with the second opposite, for the most room."""
    inner, bearings = destination.kind.inner or destination.kind.radius - 0.008, np.radians(np.arange(0, 360, 15))

    def room(offset: Array) -> float:
        spines = _spine(first, offset), _spine(second, -offset)
        reach = np.linalg.norm(spines, axis=-1).max(axis=1) + np.array([first.kind.rest, second.kind.rest])
        return min(cdist(*spines).min() - first.kind.rest - second.kind.rest, inner - reach.max())

    return max(turned(np.array([_SIDE_BY_SIDE, 0]), bearings), key=room)


def chore(scene: Scene, count: int) -> list[Move]:
    """The first foods, up to three, into the two destinations in turn."""
    moves = [scene.move, *(Move(scene.foods[n], scene.destinations[n % 2]) for n in range(1, count))]
    if count == 3:
        offset = side_by_side(moves[0].food, moves[2].food, moves[0].destination)
        moves[0], moves[2] = replace(moves[0], offset=offset), replace(moves[2], offset=-offset)
    return moves


def _has_lane(scene: Scene) -> bool:
    """Whether the tin has 15 to 30 cm to go, with nothing in its way or in the pusher's."""
    start, end = scene.move.food.xy, scene.move.destination.xy
    length = np.linalg.norm(end - start)
    lane = np.linspace(start - 0.11 * (end - start) / length, end, 20)
    clear = all(np.linalg.norm(lane - food.xy, axis=1).min() > food.kind.radius + 0.11 for food in scene.foods[1:])
    return bool(clear and 0.15 < length < 0.3 and 0.32 < lane[0, 0] < 0.72 and abs(lane[0, 1]) < 0.42)


def push_scene(seed: int) -> Scene:
    """A tin that is too wide to grasp, a mat to push it onto, and two foods."""
    rng = np.random.default_rng([seed, 16])
    camera, foods = draw_camera(rng), [list(FOODS.values())[n] for n in rng.permutation(len(FOODS))[:2]]
    items = [Item.draw(kind, AREA_MIN, rng) for kind in (MAT, PUSHED, *foods)]
    while True:
        mat, *things = scatter(items, [np.inf] * len(items), camera, rng)
        if _has_lane(scene := Scene(seed, camera, tuple(things), (mat,))):
            return scene
