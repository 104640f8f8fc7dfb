"""The trajectory extractor: tracks and the first frame as features on the latent grid."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from trajskill_core.compute import Residual, cell_centres, constant, full_precision
from trajskill_generator.config import GROUP, STRIDE

_PER_FRAME = 2 + 48 + 12


def blurred_flow(xy: Tensor, rows: int, columns: int, sigma: float = 1.0, radius: int = 2) -> Tensor:
    """Eq. 7: each track's step, written at its pixel and blurred by a normalised Gaussian.

    `xy` is (B, T, N, 2) in the grid's pixels; the result is (B, T - 1, 2, rows, columns).
    """
    steps, (x, y) = xy.diff(dim=1), xy[:, :-1].round().long().unbind(-1)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    cells = ((y * columns + x) * inside)[:, :, None].expand(-1, -1, 2, -1)
    sparse = steps.new_zeros(*cells.shape[:3], rows * columns)
    sparse.scatter_add_(-1, cells, (steps * inside[..., None]).transpose(-1, -2))
    total = sum(math.exp(-(gap**2) / (2 * sigma**2)) for gap in range(-radius, radius + 1))

    def blur(size: int) -> Tensor:
        index = torch.arange(size, device=xy.device)
        gap = (index[:, None] - index).abs()
        return torch.exp(-(gap**2) / (2 * sigma**2)) * (gap <= radius) / total

    return blur(rows) @ sparse.unflatten(-1, (rows, columns)) @ blur(columns)


def path_of(xy: Tensor) -> Tensor:
    """One path (B, T, 2) for tracks (B, T, N, 2), which a few strays do not bend."""
    return xy[:, :1].mean(dim=2) + (xy - xy[:, :1]).median(dim=2).values


def _bearings(offset: Tensor) -> Tensor:
    """12 channels that tell a cell where it is from a point, given its offset (..., 2, h, w) in pixels."""
    square = offset.square().sum(dim=-3, keepdim=True)
    near, far = torch.exp(-square / (2 * 8**2)), torch.exp(-square / (2 * 32**2))
    waves = torch.cat([offset / 5, offset / 12], dim=-3)
    return torch.cat([offset / 64, 2 * near, far, waves.sin() * far, waves.cos() * far], dim=-3)


class TrajectoryExtractor(nn.Module):
    """Sees the blurred flow, the first frame's pixels carried along the tracks, and each cell's place beside them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.motion = nn.Conv2d(GROUP * _PER_FRAME, channels, 1)
        self.scene = nn.Conv2d(3, channels, STRIDE, STRIDE)
        self.ends = nn.Conv2d(2 * 12 + 2, channels, 1)
        self.fuse = nn.Sequential(Residual(channels), Residual(channels))

    def forward(self, first: Tensor, xy: Tensor, dense_flow: Tensor | None = None) -> Tensor:
        """Features (B, K, C, h, w) from frames (B, 3, H, W) in -1 to 1 and tracks (B, 1 + 4 K, N, 2).

        In training's first stage `dense_flow` (B, 4 K, 2, h, w), in cells, replaces the tracks' own.
        """
        rows, columns = first.shape[2] // STRIDE, first.shape[3] // STRIDE
        with torch.no_grad(), full_precision():
            flow = dense_flow
            if flow is None:
                flow = blurred_flow((xy + 0.5) / STRIDE - 0.5, rows, columns) * (6 / xy.shape[2])
            centre = path_of(xy)
            cells = cell_centres(rows, columns, STRIDE).permute(2, 0, 1)
            bearings = _bearings(cells - centre[..., None, None])
            frames = torch.cat([flow, self._carry(first, centre), bearings[:, 1:]], dim=2)
            motion = frames.unflatten(1, (-1, GROUP)).flatten(2, 3).flatten(0, 1)
            ends = torch.cat([bearings[:, 0], bearings[:, -1], (cells / 48 - 1.5).expand(len(xy), -1, -1, -1)], dim=1)
        moving = self.motion(motion.contiguous(memory_format=torch.channels_last))
        still = (self.scene(first) + self.ends(ends)).repeat_interleave(len(moving) // len(xy), dim=0)
        return self.fuse(moving + still).unflatten(0, (len(xy), -1))

    @staticmethod
    def _carry(first: Tensor, centre: Tensor) -> Tensor:
        """The pixels around the tracks' start, moved to where they are in each later frame: (B, T - 1, 48, h, w)."""
        small = functional.avg_pool2d(first, 2)
        rows, columns = small.shape[2:]
        pixels, shift = cell_centres(rows, columns, 2), centre - centre[:, :1]
        source = (pixels - shift[:, 1:, None, None] + 0.5) / constant(first.shape[3], first.shape[2])
        moved = functional.grid_sample(small, (2 * source - 1).flatten(1, 2), align_corners=False)
        window = torch.exp(-(pixels - centre[:, 1:, None, None]).square().sum(dim=-1) / (2 * 12**2))
        return functional.pixel_unshuffle(2 * moved.unflatten(2, (-1, rows)).transpose(1, 2) * window[:, :, None], 4)
