"""Follows a point through a video on the robot's schedule, knowing nothing but where it starts."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trajskill_core.arrays import Array
from trajskill_core.timeline import GRASPED

_REACH, _SEARCH = 9, 18  # pixels: of a template, and of a step between frames
_MISMATCH = 130  # the colour difference past which a pixel is simply something else
_STEP_COST = 0.003  # per pixel moved, in units of a complete mismatch
_KEPT, _SIGMA = 90, 4.0  # how many pixels a template has, and how near its centre
_BORDER = _REACH + _SEARCH


def _distances(reach: int) -> Array:
    return np.hypot(*(np.indices((2 * reach + 1,) * 2) - reach))


def _around(padded: Array, xy: Array, reach: int) -> Array:
    x, y = xy + _BORDER - reach
    return padded[..., y : y + 2 * reach + 1, x : x + 2 * reach + 1, :].astype(np.int16)


def _unlike(a: Array, b: Array, limit: float, axis: int = -1) -> Array:
    """From 0 to 1, which colours reach once they differ by `limit`."""
    return np.minimum(np.abs(a - b).sum(axis=axis, dtype=np.float32) / limit, 1)


class _Template:
    """The pixels of a patch that weigh most, near its centre."""

    def __init__(self, patch: Array, weights: Array) -> None:
        weights = weights * np.exp(-(_distances(_REACH) ** 2) / (2 * _SIGMA**2))
        self._at = np.unravel_index(np.argsort(-weights, axis=None)[:_KEPT], weights.shape)
        self._colours, self._weights = patch[self._at][..., None, None], weights[self._at] / weights[self._at].sum()

    def costs(self, window: Array, blame: Array | None = None) -> Array:
        """The mismatch of every step within the search, each pixel's scaled by its `blame`."""
        steps = (2 * _SEARCH + 1,) * 2
        unlike = _unlike(sliding_window_view(window, steps, axis=(0, 1))[self._at], self._colours, _MISMATCH, 1)
        return np.tensordot(
            self._weights, unlike * (1 if blame is None else sliding_window_view(blame, steps)[self._at]), 1
        )


def _untouched(padded: Array, xy: Array) -> _Template:
    """The thing as the first frame shows it: what all the later half of the video lacks."""
    patches = _around(padded, xy, _REACH)
    return _Template(patches[0], _unlike(patches[len(patches) // 2 + 1 :], patches[0], 60).min(axis=0) ** 2 + 1e-3)


def _moving(padded: Array, frame: int, xy: Array) -> _Template:
    """The thing with whatever holds it: the edges that other frames lack."""
    patches = _around(padded, xy, _REACH)
    contrast = cv2.morphologyEx(patches[frame], cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=-1).clip(5, 80)
    return _Template(
        patches[frame], contrast * (_unlike(patches[GRASPED:], patches[frame], 75).mean(axis=0) ** 2 + 1e-3)
    )


def retrack(video: Array, start: Array) -> Array:
    """Pixels (T, 2) of what lies at `start`, matched by its look in the first frame, at the grasp and a frame ago."""
    padded = np.pad(video, [(0, 0), (_BORDER,) * 2, (_BORDER,) * 2, (0, 0)], "edge")
    last = np.array(video.shape[2:0:-1]) - 1
    path = [np.clip(start.round().astype(int), 0, last)] * (GRASPED + 1)
    untouched, grasped = _untouched(padded, path[0]), _moving(padded, GRASPED, path[0])
    for frame in range(GRASPED + 1, len(video)):
        first, window = (_around(padded[index], path[-1], _BORDER) for index in (0, frame))
        blame = 1 - 0.45 * _unlike(window, first, 40)  # background rules the thing out; the gripper may be hiding it
        cost = 0.4 * untouched.costs(window, blame) + 0.25 * grasped.costs(window)
        cost += 0.35 * _moving(padded, frame - 1, path[-1]).costs(window) + _STEP_COST * _distances(_SEARCH)
        path.append(np.clip(path[-1] + np.unravel_index(cost.argmin(), cost.shape)[::-1] - _SEARCH, 0, last))
    return start + np.array(path) - path[0]


def trajectory_error(clip: tuple[Array, Array]) -> float:
    """Mean pixels between a path (T, 2) and its start followed through a video, over the frames after the grasp."""
    video, path = clip
    return float(np.linalg.norm(retrack(video, path[GRASPED]) - path, axis=1)[GRASPED + 1 :].mean())
