"""A demonstration in memory, at the size and rate that tracking needs. It grows frame by frame, so it can be live."""

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_perception.flow import DenseFlow, Flow
from trajskill_perception.steadying import Steadier

MAX_SECONDS = 120
RATE = 15  # frames kept a second, at most
CELL = 4  # pixels a side of the cells that paths are searched on
PIXELS = 336 * 224
FAINT, CHANGED = 25, 60  # a `difference` above these is more than noise, and more than a soft shadow
_LEAST_SIDE, _LONGEST_SIDE = 32, 8192
_MOST_DRIFT = 0.05  # of the diagonal
_LIGHTNESS, _COLOUR = 30, 7  # Lab levels that make a change; shadows change lightness and little else
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def fit_size(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """`size`, scaled to about that many pixels and to whole cells."""
    scale = np.sqrt(pixels / (size[0] * size[1])) / CELL
    return max(1, round(size[0] * scale)) * CELL, max(1, round(size[1] * scale)) * CELL


def shrink(image: Array, size: tuple[int, int]) -> Array:
    """Resize without aliasing. Halving first is several times faster than one area filter."""
    while image.shape[1] >= 2 * size[0]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def coarse(image: Array) -> Array:
    """The mean of each cell."""
    return cv2.resize(image, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)


class Backdrop:
    """A Lab picture to compare others with. A pixel may match any of its neighbours."""

    def __init__(self, lab: Array) -> None:
        self._low, self._high = cv2.erode(lab, _NEIGHBOURS), cv2.dilate(lab, _NEIGHBOURS)

    def difference(self, lab: Array) -> Array:
        """uint8 (H, W), to compare with `CHANGED`."""
        outside = cv2.split(cv2.max(cv2.subtract(lab, self._high), cv2.subtract(self._low, lab)))
        lightness = cv2.convertScaleAbs(outside[0], alpha=CHANGED / _LIGHTNESS)
        return cv2.max(lightness, cv2.convertScaleAbs(cv2.max(outside[1], outside[2]), alpha=CHANGED / _COLOUR))


class Clip:
    """Every list has one entry a frame. Frames are laid over the first, and `drift` takes them back."""

    def __init__(self, name: str, flow: Flow | None = None) -> None:
        self.name, self._flow = name, flow or DenseFlow(fast=True)
        self.steadied = True
        self.time: list[float] = []
        self.labs: list[Array] = []
        self.drift: list[Array] = []
        self.differences: list[Array] = []  # from the first frame
        self.stirred: list[Array] = []  # per cell, whether it differs from the frame before
        self._flows: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self.time)

    def rgb(self, index: int) -> Array:
        return cv2.cvtColor(self.labs[index], cv2.COLOR_Lab2RGB)

    def add(self, seconds: float, image: Array) -> None:
        if not self.time:
            self._begin(image)
        elif seconds - self.time[0] > MAX_SECONDS:
            raise InputError(f"{self.name} is longer than {MAX_SECONDS} s. Choose a part with --start and --end.")
        rgb = shrink(image, self.size)
        rgb = self._steadier(rgb) if self.steadied else rgb
        if self._steadier.strayed > _MOST_DRIFT:
            raise InputError(f"The camera moves in {self.name}. Film with a fixed camera.")
        lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)
        before = self.labs[-1] if self.labs else lab
        self.stirred.append(coarse(cv2.inRange(cv2.absdiff(lab, before), (0, 0, 0), (10, 5, 5))) < 230)
        self.time.append(seconds)
        self.labs.append(lab)
        self.drift.append(self._steadier.drift)
        self.differences.append(self._backdrop.difference(lab))

    def _begin(self, image: Array) -> None:
        self.source_size = width, height = image.shape[1], image.shape[0]
        if min(width, height) < max(_LEAST_SIDE, max(width, height) / 8) or max(width, height) > _LONGEST_SIDE:
            raise InputError(
                f"The frames of {self.name} are {width} × {height}. Each side must be {_LEAST_SIDE} to "
                f"{_LONGEST_SIDE} pixels, and at least an eighth of the other."
            )
        self.size = fit_size(self.source_size, PIXELS)
        self.diagonal, first = float(np.hypot(*self.size)), shrink(image, self.size)
        self._steadier, self._backdrop = Steadier(first), Backdrop(cv2.cvtColor(first, cv2.COLOR_RGB2Lab))
        self.cells = (self.size[0] // CELL, self.size[1] // CELL)
        self._still = np.zeros((*self.cells[::-1], 2), np.float32)

    def flows(self, start: int) -> list[Array]:
        """For each frame from `start` on: per cell, the step in pixels back to the frame before."""
        missing = [t for t in range(start, len(self)) if t not in self._flows and self.stirred[t].any()]
        for at in range(0, len(missing), self._flow.batch):
            batch = missing[at : at + self._flow.batch]
            pairs = ([cv2.extractChannel(self.labs[t - back], 0) for t in batch] for back in (0, 1))
            self._flows.update(zip(batch, map(coarse, self._flow.each(*pairs)), strict=True))
        return [self._flows.get(t, self._still) for t in range(start, len(self))]
