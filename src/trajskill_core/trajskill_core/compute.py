"""Where and at what precision the networks run."""

from functools import cache
from itertools import pairwise

import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def autocast() -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    native = torch.cuda.is_bf16_supported() if device().type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device().type, torch.bfloat16, enabled=native)


def full_precision() -> torch.autocast:
    """For coordinates: bfloat16 rounds half a metre to 2 mm."""
    return torch.autocast(device().type, enabled=False)


def tensor(array: Array) -> Tensor:
    """A float32 copy on the device."""
    return torch.tensor(array.copy() if min(array.strides, default=0) < 0 else array, device=device()).float()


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
