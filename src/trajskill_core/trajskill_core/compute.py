"""Where and at what precision the networks run."""

import os
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array


@cache
def device() -> torch.device:
    """TRAJSKILL_DEVICE, or the GPU if there is one."""
    return torch.device(os.environ.get("TRAJSKILL_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu"))


@cache
def has_bfloat16() -> bool:
    """In hardware; emulated, it is slower than float32."""
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(False)
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()


def fastest_precision() -> torch.dtype:
    return torch.bfloat16 if has_bfloat16() else torch.float32


def autocast() -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, enabled=has_bfloat16())


def full_precision() -> torch.autocast:
    """For coordinates: bfloat16 rounds half a metre to 2 mm."""
    return torch.autocast(device().type, enabled=False)


def tensor(array: Array) -> Tensor:
    """A float32 copy on the device."""
    return torch.tensor(array.copy() if min(array.strides, default=0) < 0 else array, device=device()).float()


@cache
@torch.inference_mode(False)
def constant(*values: float) -> Tensor:
    """A vector that is copied to the device only once. Do not write to it."""
    return torch.tensor(values, dtype=torch.float32, device=device())


def to_image(frames: Tensor) -> Tensor:
    """uint8 (B, H, W, 3) as (B, 3, H, W) from -1 to 1."""
    return frames.float().div_(127.5).sub_(1).permute(0, 3, 1, 2)


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


class Residual(nn.Module):
    """A 3 × 3 convolution and a channel mix, added to their input."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.spread = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.mix(nn.functional.silu(self.spread(features)))


def cell_centres(rows: int, columns: int, stride: int) -> Tensor:
    """Pixels (rows, columns, 2), as (x, y), at the centres of a feature map's cells."""
    x, y = torch.meshgrid(torch.arange(columns, device=device()), torch.arange(rows, device=device()), indexing="xy")
    return (torch.stack([x, y], dim=-1) + 0.5) * stride - 0.5


def peak_weights(logits: Tensor, cells: Tensor, radius: float, peak: Tensor | None = None) -> Tensor:
    """The softmax of logits (..., N) over the cells (N, 2) near their peak: a far second peak would drag a mean."""
    centre = cells[logits.argmax(-1) if peak is None else peak]
    return logits.masked_fill((cells - centre[..., None, :]).norm(dim=-1) >= radius, -torch.inf).softmax(-1)
