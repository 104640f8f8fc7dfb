"""Eq. 1-6: keypoints drawn from a grid, and their propagation along dense flow."""

from collections.abc import Iterable

import numpy as np

from trajskill_core.arrays import Array
from trajskill_perception.flow import flow_at


def candidate_grid(size: tuple[int, int], stride: int, rng: np.random.Generator) -> Array:
    """Eq. 1: pixels (C, 2), `stride` apart, from a random offset."""
    x, y = (np.arange(rng.integers(stride), side, stride) for side in size)
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def probabilities(weight: Array, candidates: Array) -> Array:
    """Eq. 2, where `weight` (H, W) is the first flow's magnitude. All zero if it is zero at every candidate."""
    values = weight[candidates[:, 1], candidates[:, 0]].astype(float)
    return values / (values.sum() or 1)


def draw_count(budget: int, rng: np.random.Generator) -> int:
    """Eq. 3."""
    return int(rng.integers(1, budget + 1))


def draw_keypoints(candidates: Array, probability: Array, count: int, rng: np.random.Generator) -> Array:
    """Eq. 4: `count` distinct candidates, or all that can be drawn."""
    return rng.choice(candidates, min(count, int(np.count_nonzero(probability))), replace=False, p=probability)


def propagate(keypoints: Array, flows: Iterable[Array]) -> Array:
    """Eq. 5 and 6: tracks (T, N, 2) through T - 1 flows."""
    rows = [keypoints.astype(float)]
    for flow in flows:
        rows.append(rows[-1] + flow_at(flow, rows[-1]))
    return np.array(rows)
