"""The fixed schedule of a robot video. A move's own pace never reaches the models."""

import numpy as np

from trajskill_core.arrays import Array, arc_length, interpolate

FRAMES = 17
GRASPED, PLACED = 4, 15
"""The object leaves its start after frame `GRASPED` and reaches its end at frame `PLACED`."""
VIEWING_FPS = 4
_DEAD_BAND = 0.03


def even_steps(path: Array, fractions: Array) -> Array:
    """Fractional indices at which a path (T, D) has covered `fractions` of its length.

    Steps under 3% of the path's extent count only once they add up, so jitter during a pause adds no length.
    """
    least, kept = _DEAD_BAND * np.linalg.norm(np.ptp(path, axis=0)), [0]
    for index in range(1, len(path)):
        if np.linalg.norm(path[index] - path[kept[-1]]) > least:
            if index - 1 > kept[-1]:
                kept.append(index - 1)
            kept.append(index)
    kept.append(len(path) - 1)
    length = arc_length(path[kept]) + 1e-9 * np.array(kept)
    return np.interp(fractions * length[-1], length, kept)


def carry_fractions() -> Array:
    """How much of its path the object has covered in each frame."""
    return np.clip((np.arange(FRAMES) - GRASPED) / (PLACED - GRASPED), 0, 1)


def to_video_time(xy: Array) -> Array:
    """One move's tracks (T, N, 2) on the video's schedule, (FRAMES, N, 2)."""
    shift = np.median(xy - xy[0], axis=1)
    return interpolate(even_steps(shift, carry_fractions()), np.arange(len(xy)), xy)
