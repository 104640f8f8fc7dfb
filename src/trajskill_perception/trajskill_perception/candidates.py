"""Regions of the first frame that may be moved objects: whatever was moved has left its place for good."""

from dataclasses import dataclass

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_perception.clip import Clip

LEAST_AREA = 16  # pixels
MOST_CANDIDATES = 12
_EIGHT = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Candidate:
    mask: Array  # (H, W) bool
    evidence: float  # 0 to 1
    present: int | None = None  # the last frame in which it is recognised in its place


def regions(mask: Array) -> list[Array]:
    """Connected parts of `mask`, small gaps closed, largest first."""
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, _EIGHT)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(closed)
    areas = stats[1:, cv2.CC_STAT_AREA]
    return [labels == index + 1 for index in np.argsort(-areas)[: 2 * MOST_CANDIDATES] if areas[index] >= LEAST_AREA]


def edges(lab: Array) -> Array:
    """Local contrast (H, W), which objects have and shadows lack."""
    return cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, _EIGHT) @ np.array([1, 2, 2], np.float32)


def by_colour(clip: Clip, changes: list[Array]) -> list[Candidate]:
    """Those of the `changes` between the first frame and the last that lost contrast: there something left."""
    lost = edges(clip.labs[0]) - edges(clip.labs[-1])
    contrast = [lost[cv2.dilate(mask.view(np.uint8), _EIGHT) > 0].mean() for mask in changes]
    return [Candidate(mask, float(np.tanh(c / 15))) for mask, c in zip(changes, contrast, strict=True) if c > 0]
