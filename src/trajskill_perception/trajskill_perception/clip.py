"""A demonstration in memory, at the size and rate that tracking needs."""

from dataclasses import dataclass

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress, ignore
from trajskill_perception.demos import Demo

MAX_SECONDS = 120
_PIXELS = 288 * 192
_LEAST_INTERVAL = 0.05
_LEAST_SIDE = 32


def fit_size(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """`size`, scaled to about that many pixels."""
    scale = np.sqrt(pixels / (size[0] * size[1]))
    return round(size[0] * scale), round(size[1] * scale)


@dataclass(frozen=True)
class Clip:
    name: str
    frames: list[Array]  # uint8 RGB, all of `size`
    time: Array  # seconds from the first frame
    source_size: tuple[int, int]

    @property
    def size(self) -> tuple[int, int]:
        return self.frames[0].shape[1], self.frames[0].shape[0]

    @classmethod
    def read(cls, demo: Demo, progress: Progress = ignore) -> "Clip":
        frames: list[Array] = []
        times: list[float] = []
        for seconds, image in demo.frames():
            if not frames:
                source = (image.shape[1], image.shape[0])
            if image.shape[1::-1] != source or min(source) < _LEAST_SIDE:
                raise InputError(f"{demo.name} needs frames of one size, at least {_LEAST_SIDE} pixels each way.")
            if times and seconds - times[0] > MAX_SECONDS:
                raise InputError(f"{demo.name} is longer than {MAX_SECONDS} s. Cut it down to the move.")
            if not times or seconds - times[-1] >= _LEAST_INTERVAL:
                frames.append(cv2.resize(image, fit_size(source, _PIXELS), interpolation=cv2.INTER_AREA))
                times.append(seconds)
                progress(len(frames) / (len(frames) + 50))  # the length is unknown until the end
        if len(frames) < 4:
            raise InputError(f"{demo.name} has only {len(frames)} usable frames. Record the whole move.")
        return cls(demo.name, frames, np.array(times) - times[0], source)

    def grey(self) -> list[Array]:
        return [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in self.frames]
