"""A demonstration's pictures between its moves, which make a skill of its tracks."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import fuse_depths, subsample
from trajskill_core.errors import InputError
from trajskill_core.skills import Skill
from trajskill_core.tracks import Tracks
from trajskill_perception.clip import fit_size, shrink
from trajskill_perception.demos import Demo, Frames

_MOST_PIXELS, _THUMBNAIL = 848 * 480, (96, 64)
_TOGETHER = 0.11  # seconds within which depth images are averaged


def _timed(demo: Demo, tracks: Tracks) -> Iterator[tuple[float, Array]]:
    origin = None
    for seconds, image in demo.frames():
        origin = seconds if origin is None else origin
        if seconds - origin > tracks.time[-1] + 1e-4:
            return
        if seconds - origin > tracks.time[0] - 1e-4:
            yield seconds - origin, image


def _clearest(demo: Demo, tracks: Tracks, size: tuple[int, int]) -> tuple[Array, Array]:
    """Seconds and pictures: the first, the last, and in each pause between moves the one most like those two."""
    assert tracks.ends is not None, "they come from the extractor"
    ends = [shrink(end, _THUMBNAIL) for end in tracks.ends]
    pauses = [tracks.time[[0, 0]], *np.sort([tracks.release[:-1], tracks.grasp[1:]], axis=0).T, tracks.time[[-1, -1]]]
    best = [(np.inf, 0.0, ends[0])] * len(pauses)
    for seconds, image in _timed(demo, tracks):
        for index, (start, end) in enumerate(pauses):
            if start - 1e-4 < seconds < end + 1e-4:
                small = shrink(shrink(image, tracks.ends.shape[2:0:-1]), _THUMBNAIL)
                person = np.all([cv2.absdiff(small, one).max(axis=2) > 14 for one in ends], axis=0).sum()
                best[index] = min(best[index], (person, seconds, image), key=lambda entry: entry[0])
    return np.array([seconds for _, seconds, _ in best]), np.array([shrink(image, size) for _, _, image in best])


def require_depth(demo: Demo) -> Callable[[], Frames]:
    if demo.depths is None:
        raise InputError(
            f"{demo.name} has no depth, which skills, several moves and the geometric executor need. "
            "Record it with `trajskill record`, from the cell's RGB-D camera with align_depth.enable:=true."
        )
    return demo.depths


def make_skill(demo: Demo, tracks: Tracks, instruction: str = "") -> Skill:
    depths = require_depth(demo)
    size = tracks.size if np.prod(tracks.size) <= _MOST_PIXELS else fit_size(tracks.size, _MOST_PIXELS)
    moments, colour = _clearest(demo, tracks, size)
    near: list[list[Array]] = [[] for _ in moments]
    for seconds, metres in depths():
        for index in np.flatnonzero(np.abs(moments - seconds) < _TOGETHER):
            near[index].append(subsample(1000 * metres, size))
        if seconds > moments[-1] + _TOGETHER:
            break
    if not all(near):
        raise InputError(f"The depth of {demo.name} has a gap at {moments[near.index([])]:.1f} s. Record it again.")
    depth = np.array([fuse_depths(some) for some in near])
    return Skill(
        replace(tracks, ends=None).resized(size),
        colour,
        depth,
        instruction or demo.instruction,
    )
