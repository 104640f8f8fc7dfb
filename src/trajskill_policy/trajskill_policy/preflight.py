"""What must hold before the arm moves, judged from pictures alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.errors import TaskError
from trajskill_core.tracks import Tracks

STILL_FOR = 0.3
"""Seconds for which the view is watched."""
HOLDING = "The gripper holds something. Take hold of it, and run `trajskill home --release`."
_SIZE = (288, 192)
_CHANGE = 24  # grey levels, well above a sensor's noise once it is averaged
_MOVING = 0.001  # of the picture: about a fingertip at a metre
_AROUND = 6  # pixels around a track's start
_PRESENT = 0.3  # of the object's pixels, which lets it be put back about half its width away


def _small(image: Array) -> Array:
    return cv2.blur(cv2.resize(image, _SIZE, interpolation=cv2.INTER_AREA), (3, 3)).astype(np.float32)


def _distance(image: Array, reference: Array) -> Array:
    """Per pixel, once a change of exposure or white balance is taken out."""
    gain = np.median((reference[::4, ::4] + 8) / (image[::4, ::4] + 8), axis=(0, 1))
    return np.abs((image + 8) * gain - 8 - reference).max(axis=2)


def check_still(images: Sequence[Array]) -> None:
    first = _small(images[0])
    if any((_distance(_small(image), first) > _CHANGE).mean() > _MOVING for image in images[1:]):
        raise TaskError("Something is moving in the camera's view. Stand clear of the cell, and send the goal again.")


@dataclass(frozen=True)
class Shown:
    """A demonstration's tracks, with its picture before and after the move."""

    tracks: Tracks
    before: Array
    after: Array

    def check_reset(self, image: Array) -> None:
        """The pixels where the object left its start must look as they did before the move, not as they did after."""
        before, after, live = _small(self.before), _small(self.after), _small(image)
        start = np.zeros(_SIZE[::-1], np.uint8)
        for point in self.tracks.resized(_SIZE).xy[0].round().astype(int).tolist():
            cv2.circle(start, point, _AROUND, 1, -1)
        left = _distance(after, before) * start
        object_ = left > min(_CHANGE, left.max() / 2)
        if not object_.any() or (_distance(live, before)[object_] < left[object_] / 2).mean() < _PRESENT:
            raise TaskError(
                "The object is not where its track begins: the scene was not reset. Put it back where the "
                "demonstration picked it up."
            )


def plan_of(agent: Any) -> tuple[Array, Array]:
    """The tool's path (N, 3) and grasp (x, y, z, yaw), from an agent that has seen its first frame."""
    return agent.path, agent.grasp


def draw_plans(frame: Frame, plans: Sequence[tuple[Array, Array]]) -> Array:
    """The camera's picture with each plan's path, and the fingers' line at its grasp."""
    canvas = frame.colour.copy()
    for path, grasp in plans:
        across = 0.04 * np.array([np.sin(grasp[3]), -np.cos(grasp[3]), 0])
        for points, colour in ((path, (255, 40, 160)), (grasp[:3] + np.array([-across, across]), (0, 255, 220))):
            pixels = np.nan_to_num(frame.camera.project(points)).clip(-9999, 9999).round().astype(np.int32)
            cv2.polylines(canvas, [pixels], False, colour, 2, cv2.LINE_AA)
    return canvas
