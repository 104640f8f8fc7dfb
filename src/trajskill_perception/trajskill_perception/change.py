"""What differs between two views of a scene, camera drift and soft shadows aside."""

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_perception.clip import Clip

_TOLERANCE = (30, 7, 7, 0)  # Lab; lightness is lenient because shadows change little else
_MAX_DRIFT = 0.04  # of the diagonal
_NEGLIGIBLE = 0.3  # pixels


def _undo(image: Array, drift: Array) -> Array:
    if not drift.any():
        return image
    return cv2.warpAffine(
        image, np.column_stack([np.eye(2), -drift]), image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
    )


def steady(clip: Clip) -> tuple[Clip, Array]:
    """The clip shifted onto its first frame, and each frame's drift (T, 2)."""
    grey = clip.grey()
    corners = cv2.goodFeaturesToTrack(grey[0], 40, 0.003, min(clip.size) / 7)
    drift = np.zeros((len(grey), 2), np.float32)
    if corners is None or len(corners) < 8:
        return clip, drift
    frames = clip.frames[:1]
    for index in range(1, len(grey)):
        guess, flags = corners + drift[index - 1], cv2.OPTFLOW_USE_INITIAL_FLOW
        found = cv2.calcOpticalFlowPyrLK(grey[0], grey[index], corners, guess, None, None, (11, 11), 2, flags=flags)[0]
        steps = (found - corners).reshape(-1, 2)
        # The background's corners agree with each other; a person's, however many, do not for long.
        agree = np.linalg.norm(steps - steps[:, None], axis=-1) < 0.7
        familiar = np.linalg.norm(steps - drift[index - 1], axis=-1) < 0.7
        voted = np.median(steps[agree[(agree.sum(axis=1) * (1 + 2 * familiar)).argmax()]], axis=0)
        # Before a plain wall most corners are the object's, so the whole picture has the last word.
        options = (
            [drift[index - 1], voted] if np.linalg.norm(voted - drift[index - 1]) > _NEGLIGIBLE else [drift[index - 1]]
        )
        drift[index] = min(
            options, key=lambda shift: np.minimum(cv2.absdiff(_undo(grey[index], shift), grey[0]), 20).mean()
        )
        if np.linalg.norm(drift[index]) > _MAX_DRIFT * np.hypot(*clip.size):
            raise InputError(f"The camera moves in {clip.name}. Film with a fixed camera.")
        frames.append(_undo(clip.frames[index], drift[index]))
    return Clip(clip.name, frames, clip.time, clip.source_size), drift


class Backdrop:
    """A Lab picture to compare others with. A pixel may match any of its neighbours."""

    def __init__(self, lab: Array) -> None:
        self._low = cv2.subtract(cv2.erode(lab, np.ones((3, 3))), np.array(_TOLERANCE, float))
        self._high = cv2.add(cv2.dilate(lab, np.ones((3, 3))), np.array(_TOLERANCE, float))

    def changed(self, lab: Array) -> Array:
        return cv2.inRange(lab, self._low, self._high) == 0


def edges(lab: Array) -> Array:
    """Local contrast (H, W), which objects have and shadows lack."""
    return cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, np.ones((3, 3))).astype(np.float32) @ np.array(
        [1, 2, 2], np.float32
    )


def skin_likeness(lab: Array) -> float:
    """From 0 to 1 for Lab pixels (N, 3). Skin of any tone has one hue, between red and yellow, and no pattern."""
    a, b = lab[:, 1] - 128.0, lab[:, 2] - 128.0
    hue, chroma = np.degrees(np.arctan2(b, a)), np.hypot(a, b)
    plausible = (hue > 15) & (hue < 80) & (chroma > 5) & (chroma < 42)
    return float(np.mean(plausible & (np.abs(hue - np.median(hue)) < 14)))
