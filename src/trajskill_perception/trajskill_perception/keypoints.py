"""A move's tracks: keypoints on the object, which travel, turn and grow with it."""

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_perception import sampling
from trajskill_perception.clip import CELL, Clip
from trajskill_perception.matching import cell_grid
from trajskill_perception.moves import Move

_LEAST_SEEN = 0.2
_LEAST_RADIUS = 14  # pixels; within a smaller object, flow is too coarse to show it turning


def _turning(clip: Clip, move: Move) -> Array:
    """(T,) complex factors: the object's turn and growth since the grasp, fitted to the flow on it."""
    followed, factors = move.followed, np.ones(len(clip), complex)
    start, grid = followed.matches.start, cell_grid(clip.cells) @ [CELL, CELL * 1j]
    if followed.radius < _LEAST_RADIUS:
        return factors
    flows = clip.flows(start)
    for t in range(max(move.grasp, start) + 1, move.release + 1):
        weight = cv2.erode(followed.matches.maps[t - start], np.ones((3, 3)))
        weight = weight * (np.abs(grid - followed.path[t] @ [1, 1j]) < 1.5 * followed.extent)
        if followed.seen[t] > _LEAST_SEEN and weight.sum() > 4:
            offset = grid - np.average(grid, weights=weight)
            flow = flows[t - start] @ [1, 1j]
            flow -= np.average(flow, weights=weight)
            back = (weight * offset.conj() * flow).sum() / (weight * np.abs(offset) ** 2).sum()
            left, whole = (np.average(np.abs(x) ** 2, weights=weight) for x in (flow - back * offset, flow))
            if abs(back) < 0.15 and left < min(0.6 * whole, 1):  # or else the flow has failed
                factors[t] = 1 / (1 + back)
    total = factors.cumprod()
    return total / np.abs(total) * np.abs(total).clip(0.5, 2)


def _visible(move: Move, xy: Array) -> Array:
    """(T, N): whether something like the object is seen at each keypoint."""
    matches, visible = move.followed.matches, np.ones(xy.shape[:2], bool)
    level = 0.25 * np.median(matches.weight[matches.weight > 0])
    for t, match in enumerate(matches.maps, matches.start):
        columns, rows = np.clip(xy[t] // CELL, 0, np.subtract(match.shape[::-1], 1)).astype(int).T
        visible[t] = cv2.dilate(match, np.ones((3, 3)))[rows, columns] > level
    # Before an earlier move and after a later one, the object is somewhere else.
    here = np.linalg.norm(move.followed.path - move.path, axis=1) < move.followed.extent + CELL
    return visible & here[:, None]


def track(clip: Clip, move: Move, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Eq. 1, 2 and 4, weighted by the object's pixels. Gives pixels (T, N, 2) and visibility (T, N)."""
    followed = move.followed
    inside = np.minimum(cv2.distanceTransform(followed.candidate.mask.view(np.uint8), cv2.DIST_L2, 3), 3)
    candidates = sampling.candidate_grid(clip.size, 1, rng)
    probability = sampling.probabilities((followed.matches.weight + 1e-6) * inside**2, candidates)
    offsets = (sampling.draw_keypoints(candidates, probability, count, rng) - followed.path[0]) @ [1, 1j]
    middle = np.median(offsets.real) + 1j * np.median(offsets.imag)
    turned = middle + _turning(clip, move)[:, None] * (offsets - middle)
    xy = move.path[:, None] + np.stack([turned.real, turned.imag], axis=-1)
    return xy, _visible(move, xy)
