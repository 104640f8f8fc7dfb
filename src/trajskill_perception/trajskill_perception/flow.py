"""Dense optical flow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError


class Flow(Protocol):
    """Gives (H, W, 2) pixel steps from one uint8 grey image to another."""

    batch: int  # how many pairs it would rather be given at once

    def each(self, before: Sequence[Array], after: Sequence[Array]) -> list[Array]: ...


class DenseFlow:
    """OpenCV's DIS."""

    batch = 1

    def __init__(self, fast: bool = False) -> None:
        preset = cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST if fast else cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
        self._dis = cv2.DISOpticalFlow.create(preset)
        self._dis.setFinestScale(1)

    def __call__(self, before: Array, after: Array) -> Array:
        return self._dis.calc(before, after, None)

    def each(self, before: Sequence[Array], after: Sequence[Array]) -> list[Array]:
        return list(map(self, before, after))


def open_flow(name: str, weights: Path | None = None) -> Flow | None:
    """The back end of that name; None stands for DIS, whose settings each sampling chooses."""
    if name not in ("dis", "raft"):
        raise InputError(f"Unknown flow {name!r}. Choose from dis, raft.")
    if name == "dis":
        if weights:
            raise InputError("RAFT's weights were given, but the flow is DIS. Add --flow raft.")
        return None
    from trajskill_perception.raft import Raft  # imports torch

    return Raft.load(weights)


def flow_at(flow: Array, xy: Array) -> Array:
    """Flow (N, 2) at pixels (N, 2), bilinear."""
    channels = [map_coordinates(flow[..., axis], xy.T[::-1], order=1, mode="nearest") for axis in (0, 1)]
    return np.stack(channels, axis=-1)
