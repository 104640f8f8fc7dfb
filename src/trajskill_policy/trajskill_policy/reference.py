"""The reference image, a generated video aggregated over time, and the network that reads a tool path from it."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array
from trajskill_core.compute import Residual, cell_centres, full_precision, mlp
from trajskill_core.timeline import FRAMES, GRASPED

WINDOWS = np.arange(GRASPED - 1, FRAMES).reshape(-1, 2)
"""The frames that each time-coded layer averages, from the grasp to the release."""
_COUNT = len(WINDOWS)
_WIDTH = 40


def reference_image(video: Array) -> Array:
    """uint8 (8, H / 2, W / 2, 3): the first frame, then one mean per window."""
    layers = [video[0], *(cv2.addWeighted(video[a], 0.5, video[b], 0.5, 0) for a, b in WINDOWS)]
    return np.array([cv2.resize(layer, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for layer in layers])


class Reader(nn.Module):
    """Finds the tool in each layer, then chooses how far along each line of sight it is."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(6, _WIDTH, 4, 4), Residual(_WIDTH), Residual(_WIDTH, 2), Residual(_WIDTH, 3), nn.SiLU()
        )
        self.votes = nn.Conv2d(_WIDTH, 3, 1)
        self.summary = nn.Linear(2 * _WIDTH, 4)
        self.lift = mlp(_COUNT * (4 + 7), 192, 192, 192, _COUNT * 3)

    def forward(self, reference: Tensor, camera: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From references (B, 8, h, w, 3) in 0 to 255 and camera vectors (B, 16).

        Gives waypoints (B, 7, 3) in the base frame and, for training, their pixels and the cells' log weights.
        """
        first, layers = (reference / 127.5 - 1).split([1, _COUNT], dim=1)
        stacked = torch.cat([layers, 2 * (layers - first)], dim=-1).flatten(0, 1).permute(0, 3, 1, 2)
        features = self.features(stacked)
        votes = self.votes(features).float().flatten(2).transpose(1, 2).unflatten(0, (-1, _COUNT))
        cells = cell_centres(features.shape[2], features.shape[3], 8).flatten(0, 1)
        with full_precision():
            log_weights = votes[..., 0].log_softmax(-1)
            # Around the peak only: a faint second peak far away would drag a plain mean.
            around = (cells - cells[log_weights.argmax(-1)][:, :, None]).norm(dim=-1) < 26
            weights = log_weights.masked_fill(~around, -torch.inf).softmax(-1)[..., None]
            pixels = (weights * (cells + 8 * votes[..., 1:])).sum(dim=2)
            flat = features.float().flatten(2).transpose(1, 2).unflatten(0, (-1, _COUNT))
            summary = self.summary(torch.cat([(weights.detach() * flat).sum(dim=2), flat.amax(dim=2)], dim=-1))
            return self._waypoints(pixels.detach(), summary, camera), pixels, log_weights

    def _waypoints(self, pixels: Tensor, summary: Tensor, camera: Tensor) -> Tensor:
        pose = camera[:, 4:].unflatten(1, (3, 4))
        plane = (pixels - camera[:, None, 2:4]) / camera[:, None, :2]
        rays = plane @ pose[:, :, :2].transpose(1, 2) + pose[:, None, :, 2]
        slope = rays[..., :2] / rays[..., 2:].clamp(max=-0.1)  # sideways metres per metre of height
        ground = pose[:, None, :2, 3] - slope * (pose[:, None, 2:, 3] - 0.03)  # at about a food's height
        chord = ground[:, -1:] - ground[:, :1]
        length = chord.norm(dim=-1, keepdim=True).clamp(min=0.01)
        left = chord.flip(-1) * chord.new_tensor([-1, 1]) / length
        offset = ground - ground[:, :1]
        across, lean = (offset * left).sum(-1), (slope * left).sum(-1)
        along, advance = ((vector * chord / length).sum(-1) for vector in (offset, slope))
        upright = -across * lean / (lean**2 + 0.05)  # the height, were the path straight above its chord
        measures = [10 * upright, 10 * across * lean.sign(), lean.abs(), 5 * along, advance]
        hints = torch.stack([*measures, 5 * ground[..., 0] - 2, 4 * ground[..., 1].abs()], dim=-1)
        out = self.lift(torch.cat([hints, summary], dim=-1).flatten(1)).unflatten(1, (_COUNT, 3))
        height = 0.1 * out[..., 2:]
        return torch.cat([ground + slope * height + 0.01 * out[..., :2], height + 0.03], dim=-1)
