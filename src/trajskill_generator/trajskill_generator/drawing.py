"""A path drawn by the user, in place of a demonstration's tracks."""

import re

import numpy as np
from scipy.interpolate import CubicSpline

from trajskill_core.arrays import Array, arc_length, resample
from trajskill_core.errors import InputError
from trajskill_core.tracks import Tracks

_ROWS = 100
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"


def parse_points(text: str) -> Array:
    """Points (N, 2) from pairs such as "120,300 400,250" or "[(120, 300), (400, 250)]"."""
    numbers = re.split(r"[\s,;()\[\]]+", text.strip(" \t\r\n,;()[]"))
    if len(numbers) % 2 or len(numbers) < 4 or not all(re.fullmatch(_NUMBER, number) for number in numbers):
        raise InputError(f"{text[:80]!r} is not a path. Give two or more pixels, as in: 120,300 400,250")
    return np.array(numbers, float).reshape(-1, 2)


def drawn_tracks(points: Array, size: tuple[int, int], curved: bool = False) -> Tracks:
    """One track through pixels (N, 2) of a picture of `size`, by straight lines or by a smooth curve."""
    if len(outside := points[((points < 0) | (points >= size)).any(axis=1)]):
        raise InputError(f"The point {outside[0].tolist()} is outside the {size[0]} × {size[1]} picture. Move it in.")
    points = points[np.append(True, np.diff(arc_length(points)) > 0)]
    if len(points) < 2:
        raise InputError("The path's points are all the same. End it somewhere else.")
    if curved:
        knots = arc_length(points)
        points = CubicSpline(knots, points)(np.linspace(0, knots[-1], 4 * _ROWS))
    xy = resample(points, _ROWS)[:, None]
    return Tracks(xy, np.ones((_ROWS, 1), bool), np.linspace(0, 1, _ROWS), np.zeros(1, int), size)
