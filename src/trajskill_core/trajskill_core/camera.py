"""A calibrated pinhole camera and its RGB-D frames. Pixels are (x, y), with (0, 0) the first pixel's centre."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from trajskill_core.arrays import Array

MODEL_SIZE = (192, 128)
"""(width, height) of the pictures that the generator and the policy see."""
PAPER_SIZE = (720, 480)


def rescale_pixels(xy: Array, source: tuple[int, int], target: tuple[int, int]) -> Array:
    """The same points in a picture resized from `source` to `target`."""
    return (xy + 0.5) * np.divide(target, source) - 0.5


def subsample(image: Array, size: tuple[int, int] = MODEL_SIZE) -> Array:
    """Resize by picking pixels: averaging would invent depths between an edge and its background."""
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)


@dataclass(frozen=True)
class Camera:
    size: tuple[int, int]  # (width, height)
    intrinsics: Array  # (fx, fy, cx, cy)
    base_from_camera: Array  # (4, 4); the optical frame has x right, y down, z forward

    @property
    def position(self) -> Array:
        return self.base_from_camera[:3, 3]

    def project(self, points: Array) -> Array:
        """Pixels (..., 2) of base-frame points (..., 3)."""
        local = (points - self.position) @ self.base_from_camera[:3, :3]
        return local[..., :2] / local[..., 2:] * self.intrinsics[:2] + self.intrinsics[2:]

    def rays(self, xy: Array) -> Array:
        """Base-frame directions (..., 3) through pixels, one metre of depth long."""
        rotation = self.base_from_camera[:3, :3]
        return (xy - self.intrinsics[2:]) / self.intrinsics[:2] @ rotation[:, :2].T + rotation[:, 2]

    def resized(self, size: tuple[int, int]) -> "Camera":
        focal = self.intrinsics[:2] * np.divide(size, self.size)
        centre = rescale_pixels(self.intrinsics[2:], self.size, size)
        return replace(self, size=size, intrinsics=np.concatenate([focal, centre]))

    def to_vector(self) -> Array:
        """Intrinsics, then the top three rows of the pose: 16 numbers."""
        return np.concatenate([self.intrinsics, self.base_from_camera[:3].ravel()])

    @classmethod
    def from_vector(cls, vector: Array, size: tuple[int, int] = MODEL_SIZE) -> "Camera":
        return cls(size, vector[:4], np.vstack([vector[4:].reshape(3, 4), [0, 0, 0, 1]]))


@dataclass(frozen=True)
class Frame:
    colour: Array  # (H, W, 3) uint8 RGB
    depth_mm: Array  # (H, W) uint16, 0 where there is no reading
    camera: Camera

    def resized(self, size: tuple[int, int]) -> "Frame":
        return Frame(subsample(self.colour, size), subsample(self.depth_mm, size), self.camera.resized(size))


def fuse_depths(depths: Sequence[Array]) -> Array:
    """The mean of each pixel's readings in pictures of a still scene, which has less noise and fewer holes."""
    stack = np.array(depths, np.float32)
    return (stack.sum(axis=0) / np.maximum(np.count_nonzero(stack, axis=0), 1) + 0.5).astype(np.uint16)
