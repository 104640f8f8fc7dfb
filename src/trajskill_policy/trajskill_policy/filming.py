"""The camera's view of a goal, kept as JPEGs: a slow run's raw frames would take gigabytes."""

import time
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.files import write_video
from trajskill_core.robot import RATE_HZ, Observation
from trajskill_policy.execution import Agent

_MOST_FRAMES = 4500  # the last five minutes


class Film:
    """Leaves `execution.mp4` in `folder`, if there is one, however its block ends."""

    def __init__(self, folder: str) -> None:
        self._folder, self.step_seconds = folder, 0.0
        self._pictures: deque[tuple[float, Array]] = deque(maxlen=_MOST_FRAMES)

    def of(self, agent: Agent) -> Agent:
        def filmed(seen: Observation) -> Array:
            started = time.monotonic()
            chunk = agent(seen)
            self.step_seconds = time.monotonic() - started
            if self._folder:
                self._pictures.append((seen.time, cv2.imencode(".jpg", seen.frame.colour)[1]))
            return chunk

        return filmed

    def __enter__(self) -> "Film":
        return self

    def __exit__(self, *_: object) -> None:
        if pictures := self._pictures:
            rate = 1 / max(np.median(np.diff([at for at, _ in pictures])), 0.01) if len(pictures) > 1 else RATE_HZ
            frames = (cv2.imdecode(picture, cv2.IMREAD_COLOR) for _, picture in pictures)
            write_video(Path(self._folder, "execution.mp4"), frames, rate)
            pictures.clear()
