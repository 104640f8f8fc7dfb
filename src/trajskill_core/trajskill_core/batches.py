"""Drawing training batches on the device, from torch's generator."""

from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakSet

import torch
from torch import Tensor

from trajskill_core.arrays import Array
from trajskill_core.compute import device

_HELD_OUT, _MOST_HELD_OUT = 0.05, 64
_GPU_SHARE = 0.4  # of the free memory, which one cache may take


def held_out(episodes: int) -> range:
    """The last few episodes of a dataset, which no stage trains on."""
    return range(episodes - min(int(_HELD_OUT * episodes), _MOST_HELD_OUT), episodes)


@dataclass(frozen=True)
class Batch:
    """Asks for `size` examples, from the training episodes or from the held-out ones."""

    size: int
    validating: bool = False

    def episodes(self, count: int) -> range:
        spared = held_out(count)
        return spared if self.validating and spared else range(spared.start)

    def draw(self, count: int, *shape: int) -> Tensor:
        """Indices among `count` episodes: `size` of them, unless a shape is given."""
        among = self.episodes(count)
        return among.start + below(len(among), *(shape or (self.size,)))


def resident(stack: Array) -> Tensor:
    """On the device. On a CPU, a memory map stays one."""
    return torch.from_numpy(stack).to(device())


class Streamed:
    """A cache that stays on disk. Indexing it gives a tensor on the device."""

    in_use: ClassVar["WeakSet[Streamed]"] = WeakSet()

    def __init__(self, stack: Array) -> None:
        self._stack, self.shape = torch.from_numpy(stack), stack.shape
        self.in_use.add(self)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Tensor:
        parts = index if isinstance(index, tuple) else (index,)
        return self._stack[tuple(p.cpu() if isinstance(p, Tensor) else p for p in parts)].to(
            device(), non_blocking=True
        )


Bank = Tensor | Streamed


def bank(stack: Array) -> Bank:
    """A cache to draw from: on the GPU if there is room for it."""
    streamed = device().type == "cuda" and stack.nbytes > _GPU_SHARE * torch.cuda.mem_get_info()[0]
    return Streamed(stack) if streamed else resident(stack)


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
