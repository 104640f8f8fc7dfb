"""Dense optical flow."""

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from trajskill_core.arrays import Array


class DenseFlow:
    """OpenCV's DIS. Gives (H, W, 2) pixel steps from one uint8 grey image to the next."""

    def __init__(self, fast: bool = False) -> None:
        preset = cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST if fast else cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
        self._dis = cv2.DISOpticalFlow.create(preset)
        self._dis.setFinestScale(1)

    def __call__(self, before: Array, after: Array) -> Array:
        return self._dis.calc(before, after, None)


def flow_at(flow: Array, xy: Array) -> Array:
    """Flow (N, 2) at pixels (N, 2), bilinear."""
    channels = [map_coordinates(flow[..., axis], xy.T[::-1], order=1, mode="nearest") for axis in (0, 1)]
    return np.stack(channels, axis=-1)
