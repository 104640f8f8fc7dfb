"""Follows the object in the camera image: from a crop around its last estimate to the pose that grasps it."""

import numpy as np
import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.compute import Residual, cell_centres, full_precision, mlp
from trajskill_core.robot import BUSY, CLOSED, TOOL, WIDTH

CROP = 40
_SCALE = 0.05
_OFFSETS = np.arange(CROP) - CROP // 2


def crop(frame: Frame, centre: Array, tool: Array) -> Array:
    """(CROP, CROP, 8): colour, position from `centre`, height, and distance from the tool."""
    width, height = frame.camera.size
    x, y = np.nan_to_num(frame.camera.project(centre)).clip(0, [width - 1, height - 1]).round().astype(int)
    columns, rows = (x + _OFFSETS).clip(0, width - 1), (y + _OFFSETS).clip(0, height - 1)
    depth = frame.depth_mm[rows][:, columns, None] * np.float32(1e-3)
    pixels = np.empty((CROP, CROP, 2))
    pixels[..., 0], pixels[..., 1] = columns, rows[:, None]
    points = (frame.camera.rays(pixels) * depth + frame.camera.position).astype(np.float32)
    out, away = np.empty((CROP, CROP, 8), np.float32), points - tool.astype(np.float32)
    out[..., 3:6] = (points - centre.astype(np.float32)) / _SCALE
    out[..., 6] = points[..., 2] / 0.03
    out[..., 7] = np.sqrt(np.einsum("ijk,ijk->ij", away, away)) / _SCALE - 2
    out[depth[..., 0] == 0] = 0
    out[..., :3] = frame.colour[rows][:, columns] / np.float32(64) - 2
    return out.clip(-3, 3, out=out)


def context(state: Array, centre: Array) -> Array:
    """(8,): where the gripper is from `centre`, and what it is doing."""
    tool = state[TOOL]
    angle = 2 * tool[3]
    gripper = [np.cos(angle), np.sin(angle), 25 * state[WIDTH] - 1, state[CLOSED], state[BUSY]]
    return np.concatenate([np.tanh((tool[:3] - centre) / 0.1) * 2, gripper])


class Locator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(8, 32, 2, 2), nn.SiLU(), nn.Conv2d(32, 64, 4, 2, 1), Residual(64), Residual(64, 2), nn.SiLU()
        )
        self.attention = nn.Conv2d(64, 2, 1)
        self.head = mlp(2 * (64 + 2) + 8, 192, 192, 5)

    def forward(self, crops: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """The object's offset (B, 3) from the crop's centre, and the cosine and sine (B, 2) of twice its yaw."""
        features = self.features(crops.permute(0, 3, 1, 2))
        weights = self.attention(features).float().flatten(2).softmax(-1)
        with full_precision():
            cells = cell_centres(CROP // 4, CROP // 4, 4).flatten(0, 1) / 10 - 2
            pooled = [weights @ features.float().flatten(2).transpose(1, 2), weights @ cells]
            out = self.head(torch.cat([torch.cat(pooled, dim=-1).flatten(1), contexts], dim=1))
        return out[:, :3] * _SCALE, out[:, 3:]
