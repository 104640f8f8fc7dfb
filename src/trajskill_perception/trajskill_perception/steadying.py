"""Undoes a camera's drift and its changes of exposure, so that a still scene gives the same pixels throughout."""

import cv2
import numpy as np

from trajskill_core.arrays import Array

IDENTITY = np.eye(2, 3)
_NEGLIGIBLE = 0.3  # pixels
_AGREEMENT = 0.6  # pixels
_FITS = 1.5  # a misfit that no drift would leave


def transform(xy: Array, matrix: Array) -> Array:
    """Points (..., N, 2) under affine maps (..., 2, 3)."""
    return xy @ np.swapaxes(matrix[..., :2], -1, -2) + matrix[..., None, :, 2]


def _undo(image: Array, drift: Array) -> Array:
    if drift is IDENTITY:
        return image
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, drift, image.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _detail(rgb: Array) -> Array:
    """Grey without its broad shading, which shadows and exposure change."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.addWeighted(grey, 1, cv2.blur(grey, (15, 15)), -1, 128)


class Steadier:
    """Lays each picture over the first. `drift` maps the first picture's pixels to the latest one's."""

    def __init__(self, first: Array) -> None:
        self._detail, self._sample = _detail(first), first[::10, ::10].reshape(-1, 3) + np.float32(1)
        self._lit = ((self._sample > 25) & (self._sample < 245)).all(axis=1)
        corners = cv2.goodFeaturesToTrack(self._detail, 60, 0.003, min(first.shape[:2]) / 9)
        self._corners = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        self._outline = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * first.shape[1::-1]
        self._edges = cv2.inRange(cv2.absdiff(self._detail, 128), 4, 255)
        self.drift = IDENTITY

    @property
    def strayed(self) -> float:
        """How far the picture's corners have moved, as a fraction of its diagonal."""
        return self._apart(self.drift, IDENTITY) / float(np.hypot(*self._detail.shape))

    def __call__(self, rgb: Array) -> Array:
        self._align(_detail(rgb))
        rgb = _undo(rgb, self.drift)
        ratio = (self._sample / (rgb[::10, ::10].reshape(-1, 3) + np.float32(1)))[self._lit]
        gain = np.sort(ratio, axis=0)[len(ratio) // 2].clip(0.5, 2) if self._lit.mean() > 0.2 else np.ones(3)
        # A new exposure changes most of the picture alike; a person who fills it does not.
        if np.abs(gain - 1).max() < 0.01 or (np.abs(ratio / gain - 1).max(axis=1) < 0.08).mean() < 0.3:
            return rgb
        return cv2.transform(rgb, np.diag(gain))

    def _apart(self, a: Array, b: Array) -> float:
        return float(np.linalg.norm(transform(self._outline, a - b), axis=1).max())

    def _misfit(self, detail: Array, drift: Array) -> float:
        """The mean difference at the first picture's edges, each counting for 10 levels at most."""
        return cv2.mean(cv2.min(cv2.absdiff(_undo(detail, drift), self._detail), 10), self._edges)[0]

    def _align(self, detail: Array) -> None:
        if len(self._corners) < 8 or (misfit := self._misfit(detail, self.drift)) < _FITS:
            return
        expected, flags = transform(self._corners, self.drift).astype(np.float32), cv2.OPTFLOW_USE_INITIAL_FLOW
        found, tracked, _ = cv2.calcOpticalFlowPyrLK(
            self._detail, detail, self._corners, expected.copy(), None, None, (11, 11), 2, flags=flags
        )
        tracked = tracked.ravel() > 0
        if tracked.sum() < 6 or np.median(np.linalg.norm(found - expected, axis=1)) < _NEGLIGIBLE / 2:
            return
        fitted, agree = cv2.estimateAffinePartial2D(
            self._corners[tracked], found[tracked], None, cv2.RANSAC, _AGREEMENT
        )
        if fitted is None or self._apart(fitted, self.drift) < _NEGLIGIBLE:
            return
        # Before a plain wall most corners are the object's or the person's. Those cluster; the scenery's are spread.
        spread = np.ptp(self._corners[tracked][agree.ravel() > 0], axis=0) / self._outline[-1]
        if spread.max() > 0.5 and self._misfit(detail, fitted) < 0.98 * misfit:
            self.drift = fitted
