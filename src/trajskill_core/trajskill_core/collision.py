"""The arm as spheres, for its distance from the table and from itself."""

import numpy as np

from trajskill_core.arrays import Array

# (x, y, z, radius) in millimetres, enclosing Franka's collision meshes: links 0 to 7, then the hand in the TCP's frame.
_SPHERES = [
    [(-78, 4, 18, 93), (-1, 1, 0, 96), (-5, -8, 74, 93)],
    [(-2, -31, -67, 78), (2, -7, -146, 78), (3, -52, -3, 79)],
    [(0, -67, 30, 79), (-1, -4, 52, 79), (0, -150, 9, 78)],
    [(81, 42, -5, 74), (44, 23, -37, 74), (3, 3, -80, 74)],
    [(-80, 81, 1, 73), (-40, 42, 22, 74), (-4, 3, 41, 74)],
    [(-1, 60, 2, 72), (2, -1, -73, 71), (1, 8, -227, 71), (-1, 27, -165, 72), (1, 91, -89, 70)],
    [(23, 4, 7, 75), (87, 12, 0, 78)],
    [(-3, -3, 73, 53), (33, 33, 78, 51)],
    [(4, 15, -43, 41), (-1, 76, -71, 42), (1, -62, -56, 43), (0, -6, -99, 42), (1, 55, -102, 42), (0, -69, -98, 42)],
]
_FINGERTIPS = [(0, y, -8, 17) for y in (-45, -15, 15, 45)]  # at every opening
_LINK = np.array([link for link, spheres in enumerate(_SPHERES) for _ in spheres] + [8] * len(_FINGERTIPS))
_TABLE = np.vstack([*_SPHERES, _FINGERTIPS]) / 1000
RADII = _TABLE[:, 3]
# One product places every sphere: each link's frame has four rows here, and the fixed link's come last.
_PLACING = np.zeros((9, 4, len(_TABLE)))
_PLACING[_LINK - 1, :, np.arange(len(_TABLE))] = np.column_stack([_TABLE[:, :3], np.ones(len(_TABLE))])
_INNER, _OUTER = _LINK <= 4, _LINK >= 5
# Nearer neighbours overlap as spheres. Their joints' ranges keep them apart, but for joint 6 below this angle,
# where the hand folds onto the forearm.
_FOLDED = 0.73
_CHECKED = (_LINK[_INNER, None] <= 2) | (_LINK[_OUTER] == 8)
_TOUCHING = RADII[_INNER, None] + RADII[_OUTER]


def centres(frames: Array) -> Array:
    """Of the spheres, (N, 3, spheres) in the base frame, from `franka.forward`'s frames (N, 8, 4, 4)."""
    moving = frames[:, :, :3].swapaxes(1, 2).reshape(-1, 32) @ _PLACING[:8].reshape(32, -1)
    return moving.reshape(len(frames), 3, -1) + _PLACING[8, :3]


def clearances(frames: Array) -> tuple[Array, Array]:
    """The heights of the moving spheres (N, spheres), and the gaps between those that could meet (N, pairs)."""
    found = centres(frames)
    squares = np.square(found).sum(axis=1)
    apart = (
        squares[:, _INNER, None] + squares[:, None, _OUTER] - 2 * found[..., _INNER].swapaxes(1, 2) @ found[..., _OUTER]
    )
    gaps = np.sqrt(np.abs(apart)) - _TOUCHING
    wrist = 0.1 * ((frames[:, 4, :3, 2] * frames[:, 6, :3, 2]).sum(axis=1) + np.cos(_FOLDED))
    return (found[:, 2] - RADII)[:, _LINK > 1], np.column_stack([gaps[:, _CHECKED], wrist])
