"""The demonstration with its tracks drawn on."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.files import write_video
from trajskill_core.tracks import Tracks
from trajskill_perception.clip import fit_size, shrink
from trajskill_perception.demos import Demo

_PIXELS = 576 * 384
_TRAILS = ((255, 40, 160), (255, 190, 0), (70, 130, 255), (120, 230, 40))
_SEEN, _HIDDEN = (0, 255, 220), (130, 130, 130)


def draw(image: Array, tracks: Tracks | None, row: int) -> Array:
    """A smaller copy of `image`, with each move's trails up to `row`, its number and its confidence."""
    canvas = shrink(image, size := fit_size((image.shape[1], image.shape[0]), _PIXELS))
    if tracks is None:
        return canvas
    xy = tracks.resized(size).xy[: row + 1].round().astype(np.int32)
    for move in range(tracks.moves):
        colour, points = _TRAILS[move % len(_TRAILS)], xy[:, tracks.move == move]
        cv2.polylines(canvas, list(points.swapaxes(0, 1).copy()), False, colour, 1, cv2.LINE_AA)
        held = " held" if tracks.grasp[move] <= tracks.time[row] <= tracks.release[move] else ""
        caption = f"{move}: {tracks.confidence[move]:.0%}{held}" if np.isfinite(tracks.confidence[move]) else ""
        corner = (int(points[-1, :, 0].max()) + 8, int(points[-1, :, 1].min()))
        cv2.putText(canvas, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
    for point, visible in zip(xy[-1].tolist(), tracks.visible[row], strict=True):
        cv2.circle(canvas, point, 2, _SEEN if visible else _HIDDEN, -1, cv2.LINE_AA)
    return canvas


def _frames(demo: Demo, tracks: Tracks) -> Iterator[Array]:
    row, origin = 0, None
    for seconds, image in demo.frames():
        origin = seconds if origin is None else origin
        if seconds - origin >= tracks.time[row] - 1e-4:
            yield draw(image, tracks, row)
            if (row := row + 1) == len(tracks.time):
                return


def save_overlay(demo: Demo, tracks: Tracks, path: Path) -> None:
    write_video(path, _frames(demo, tracks), (len(tracks.time) - 1) / np.ptp(tracks.time))


def save_tracks(demo: Demo, tracks: Tracks, folder: Path) -> None:
    """Write `tracks.npz` and `overlay.mp4`."""
    tracks.save(folder / "tracks.npz")
    save_overlay(demo, tracks, folder / "overlay.mp4")
