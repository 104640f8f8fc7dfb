"""Drawing training batches on the device, from torch's generator."""

import torch
from torch import Tensor

from trajskill_core.arrays import Array
from trajskill_core.compute import device


def resident(stack: Array) -> Tensor:
    """A cache on the device. On a CPU it stays a memory map."""
    return torch.from_numpy(stack).to(device())


def uniform(*shape: int) -> Tensor:
    return torch.rand(shape, device=device())


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, device=device())


def below(limit: int, *shape: int) -> Tensor:
    return torch.randint(limit, shape, device=device())


def window_pixels(corner: Tensor, size: tuple[int, int], picture: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Rows (B, h, 1) and columns (B, 1, w) that index windows at corners (B, 2). A picture's edge repeats."""
    x, y = (
        (corner[:, axis, None] + torch.arange(size[axis], device=corner.device)).clamp(0, picture[axis] - 1)
        for axis in (0, 1)
    )
    return y[:, :, None], x[:, None, :]
