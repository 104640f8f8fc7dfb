"""`Camera`'s projections for batches of camera vectors (B, 16), on the device."""

from torch import Tensor


def _pose(camera: Tensor) -> tuple[Tensor, Tensor]:
    pose = camera[:, 4:].unflatten(1, (3, 4))
    return pose[:, :, :3], pose[:, None, :, 3]


def position(camera: Tensor) -> Tensor:
    """(B, 1, 3)."""
    return _pose(camera)[1]


def project(points: Tensor, camera: Tensor) -> tuple[Tensor, Tensor]:
    """Pixels (B, N, 2) and depths (B, N, 1) of base-frame points (B, N, 3)."""
    rotation, origin = _pose(camera)
    local = (points - origin) @ rotation
    return local[..., :2] / local[..., 2:] * camera[:, None, :2] + camera[:, None, 2:4], local[..., 2:]


def rays(pixels: Tensor, camera: Tensor) -> Tensor:
    """Base-frame directions (B, N, 3) through pixels, one metre of depth long."""
    rotation, _ = _pose(camera)
    return (pixels - camera[:, None, 2:4]) / camera[:, None, :2] @ rotation[:, :, :2].mT + rotation[:, None, :, 2]


def lift(pixels: Tensor, depth: Tensor, camera: Tensor) -> Tensor:
    return position(camera) + rays(pixels, camera) * depth
