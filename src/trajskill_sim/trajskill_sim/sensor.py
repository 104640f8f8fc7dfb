"""A stereo depth camera's faults, after a RealSense D435's, and a calibration that is a little wrong."""

from dataclasses import replace

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import Camera, Frame

CALIBRATION_ERROR = 0.005
_NOISE, _WARP = 2.5, 1.5  # millimetres RMS at a metre; both grow with the square of the distance
_BASELINE = 0.05
_SPARE = 64  # rows of noise beyond the picture's, among which each frame starts


def believed(camera: Camera, world: int) -> Camera:
    """The camera as its calibration has it."""
    direction, pose = np.random.default_rng([world, 12]).normal(size=3), camera.base_from_camera.copy()
    pose[:3, 3] += CALIBRATION_ERROR * direction / np.linalg.norm(direction)
    return replace(camera, base_from_camera=pose)


class Sensor:
    def __init__(self, camera: Camera, world: int, seed: int) -> None:
        self._camera, self._rng = believed(camera, world), np.random.default_rng([seed, 13])
        width, height = camera.size

        def field(grain: float, rows: int) -> Array:
            rough = self._rng.normal(size=(max(2, round(rows / grain)), max(2, round(width / grain))))
            smooth = cv2.resize(rough.astype(np.float32), (width, rows), interpolation=cv2.INTER_CUBIC)
            return smooth / smooth.std()

        self._noise, self._warp = _NOISE * field(width / 144, height + _SPARE), _WARP * field(width / 5, height)
        self._patches, self._blind = field(width / 100, height + _SPARE), field(width / 60, height) > 2.4
        self._grain = self._rng.normal(0, 2, (height + _SPARE, width, 3)).astype(np.int16)

    def __call__(self, frame: Frame) -> Frame:
        depth, (width, height) = frame.depth_mm.astype(np.float32), frame.camera.size
        noise, patches, grain = (
            one[self._rng.integers(_SPARE) :][:height] for one in (self._noise, self._patches, self._grain)
        )
        # The second lens sees nothing just left of a nearer thing; at other edges, depth is smeared or lost.
        other = np.arange(width, dtype=np.float32) - np.float32(1000 * _BASELINE * frame.camera.intrinsics[0]) / depth
        shadow = other > np.minimum.accumulate(other[:, ::-1], axis=1)[:, ::-1] + 0.5
        edge = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 20
        depth = np.where(edge & (patches < -0.5), cv2.blur(depth, (3, 3)), depth)
        depth += (noise + self._warp) * (depth / 1000) ** 2
        depth[shadow | self._blind | (patches > 2.3) | (edge & (patches > 0.2)) | (depth > 4000)] = 0
        return Frame(cv2.add(frame.colour, grain, dtype=cv2.CV_8U), depth.round().astype(np.uint16), self._camera)
