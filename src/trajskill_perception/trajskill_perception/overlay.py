"""The demonstration with its tracks drawn on."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.files import write_video
from trajskill_core.tracks import Tracks
from trajskill_perception.clip import fit_size
from trajskill_perception.demos import Demo

_PIXELS = 576 * 384
_TRAIL, _SEEN, _HIDDEN = (255, 40, 160), (0, 255, 220), (130, 130, 130)


def _frames(demo: Demo, tracks: Tracks) -> Iterator[Array]:
    small = tracks.resized(fit_size(tracks.size, _PIXELS))
    xy, row, origin = small.xy.round().astype(np.int32), 0, None
    for seconds, image in demo.frames():
        origin = seconds if origin is None else origin
        if row == len(xy) or seconds - origin < tracks.time[row] - 1e-4:
            continue
        canvas = cv2.resize(image, small.size, interpolation=cv2.INTER_AREA)
        cv2.polylines(canvas, list(xy[: row + 1].swapaxes(0, 1).copy()), False, _TRAIL, 1, cv2.LINE_AA)
        for point, visible in zip(xy[row].tolist(), tracks.visible[row], strict=True):
            cv2.circle(canvas, point, 2, _SEEN if visible else _HIDDEN, -1, cv2.LINE_AA)
        row += 1
        yield canvas


def save_tracks(demo: Demo, tracks: Tracks, folder: Path) -> None:
    """Write `tracks.npz` and `overlay.mp4`."""
    tracks.save(folder / "tracks.npz")
    write_video(folder / "overlay.mp4", _frames(demo, tracks), (len(tracks.time) - 1) / tracks.time[-1])
