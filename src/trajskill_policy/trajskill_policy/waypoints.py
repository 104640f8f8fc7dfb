"""From the tool's pixels in the reference image's layers to its path in space."""

import torch
from torch import Tensor, nn

from trajskill_core.compute import constant, mlp
from trajskill_core.timeline import FRAMES, GRASPED
from trajskill_policy import geometry

LAYERS = (FRAMES - GRASPED + 1) // 2
_REST = 0.03  # about a food's height


class WaypointLifter(nn.Module):
    """Chooses how far along each line of sight the tool is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary = nn.Linear(2 * width, 4)
        self.layers = mlp(LAYERS * (4 + 7), 192, 192, 192, LAYERS * 3)

    def forward(self, pixels: Tensor, looks: Tensor, camera: Tensor) -> Tensor:
        """Waypoints (B, LAYERS, 3) from pixels (B, LAYERS, 2) and the features around them."""
        rays, eye = geometry.rays(pixels, camera), geometry.position(camera)
        slope = rays[..., :2] / rays[..., 2:].clamp(max=-0.1)  # sideways metres per metre of height
        ground = eye[..., :2] - slope * (eye[..., 2:] - _REST)
        chord = ground[:, -1:] - ground[:, :1]
        length = chord.norm(dim=-1, keepdim=True).clamp(min=0.01)
        left = chord.flip(-1) * constant(-1, 1) / length
        offset = ground - ground[:, :1]
        across, lean = (offset * left).sum(-1), (slope * left).sum(-1)
        along, advance = ((vector * chord / length).sum(-1) for vector in (offset, slope))
        upright = -across * lean / (lean**2 + 0.05)  # the height, were the path straight above its chord
        measures = [10 * upright, 10 * across * lean.sign(), lean.abs(), 5 * along, advance]
        hints = torch.stack([*measures, 5 * ground[..., 0] - 2, 4 * ground[..., 1].abs()], dim=-1)
        out = self.layers(torch.cat([hints, self.summary(looks)], dim=-1).flatten(1)).unflatten(1, (LAYERS, 3))
        height = 0.1 * out[..., 2:]
        return torch.cat([ground + slope * height + 0.01 * out[..., :2], height + _REST], dim=-1)
