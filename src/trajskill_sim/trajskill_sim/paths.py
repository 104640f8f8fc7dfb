"""Paths along which a demonstrator or the expert carries a food."""

import numpy as np
from scipy.interpolate import CubicSpline

from trajskill_core.arrays import Array, resample
from trajskill_sim.scene import DETOUR, Move, Scene, is_reachable, passing_point

_S = np.linspace(0, 1, 48)[:, None]


def draw_path(scene: Scene, move: Move, rng: np.random.Generator, scatter: float) -> Array:
    """Points (48, 3) of the food's origin, ending at rest within `scatter` of the destination's centre."""
    start = move.food.position
    spot = move.destination.xy + move.offset + rng.uniform(-scatter, scatter, 2) / (1 + move.offset.any() * 4)
    end = np.append(spot, start[2] + move.destination.kind.floor)
    chord = end - start
    left = np.array([-chord[1], chord[0], 0]) / np.linalg.norm(chord[:2])
    if move.push:
        return start + _S * chord + rng.normal(0, 0.012) * np.sin(np.pi * _S) * left
    detour = _detour(scene, start, end, left, rng)
    for attempt in range(60):
        lowest = min(0.04 + 0.01 * attempt, 0.2)
        lift = rng.uniform(0.13, 0.19, 2) if detour else rng.uniform(lowest, 0.29, 2)
        lean = rng.uniform(-0.08, 0.35 * (1 - attempt / 60), 2)
        first, second = start + lean[0] * chord + [0, 0, lift[0]], end - lean[1] * chord + [0, 0, lift[1]]
        path = (1 - _S) ** 3 * start + 3 * _S * (1 - _S) * ((1 - _S) * first + _S * second) + _S**3 * end
        along = np.clip((path - start)[:, :2] @ chord[:2] / (chord[:2] @ chord[:2]), 0, 1)
        sway = detour(along) if detour else rng.normal(0, 0.012) * np.sin(np.pi * along)
        path += sway[:, None] * left
        path[:, 2] += rng.normal(0, 0.01) * np.sin(3 * np.pi * _S[:, 0]) * np.sin(np.pi * _S[:, 0])
        if _is_clear(scene, move, path):
            break
    return resample(path, len(_S))


def _detour(scene: Scene, start: Array, end: Array, left: Array, rng: np.random.Generator) -> CubicSpline | None:
    """Sideways offset against the fraction travelled, if the obstacle is in the way."""
    if scene.obstacle is None:
        return None
    chord, offset = (end - start)[:2], scene.obstacle.xy - start[:2]
    along, across = offset @ chord / (chord @ chord), offset @ left[:2]
    if not 0 < along < 1 or abs(across) > DETOUR:
        return None
    sides = [int(-np.sign(across))] if abs(across) > 0.04 else [int(rng.choice([1, -1]))]
    sides.append(-sides[0])
    obstacle = scene.obstacle.xy
    side = max(sides, key=lambda side: is_reachable(passing_point(start[:2], end[:2], obstacle, side)))
    return CubicSpline([0, np.clip(along, 0.3, 0.7), 1], [0, across + side * DETOUR * rng.uniform(0.95, 1.08), 0])


def _is_clear(scene: Scene, move: Move, path: Array) -> bool:
    """Whether the food passes above everything on its way."""
    underside, reach = path[:, 2] - move.food.kind.rest, move.food.kind.radius
    for item in (*scene.foods, *scene.destinations):
        distance = np.linalg.norm(path[:, :2] - item.xy, axis=1)
        over = distance < item.kind.radius + reach + 0.015
        if item is move.destination:
            over &= distance > max(item.kind.radius - reach - 0.015, 0.035)
        if item is not move.food and (underside[over] < item.kind.height + 0.025).any():
            return False
    return bool(underside.min() > -1e-3)


def side_passed(path: Array, obstacle: Array) -> int:
    """1 if a path (N, 3) kept to the left of an obstacle at (x, y), -1 if to the right."""
    offset = path[:, :2] - obstacle
    bearing = np.unwrap(np.arctan2(offset[:, 1], offset[:, 0]))
    return -1 if bearing[-1] > bearing[0] else 1
