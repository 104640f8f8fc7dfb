"""Follows landmarks in the camera image: from a crop around each one's last estimate to where it is."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from trajskill_core.batches import Bank, window_pixels
from trajskill_core.compute import Residual, cell_centres, constant, full_precision, mlp
from trajskill_core.robot import BUSY, CLOSED, TOOL, WIDTH
from trajskill_policy import geometry
from trajskill_policy.config import PolicyConfig

_SCALE = 0.05
_HEADS = 4
_CONTEXT = 11
SIDEWAYS_CHANNEL, SIDEWAYS_CONTEXT = 4, (1, 4, 9)
"""What changes sign when the scene is mirrored in y."""


def crops(frames: Mapping[str, Bank], index: Tensor, centre: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """What the locator sees of `frames` (colour, camera, state and perhaps depth_mm) at `index`, around `centre`.

    The crops (B, side, side, 8) hold colour, position from the centre, height, and distance from the tool; a pixel
    without depth is taken to be as far away as the centre. The contexts (B, 11) describe the gripper and the centre.
    """
    camera, state, (height, width) = frames["camera"][index], frames["state"][index], frames["colour"].shape[1:3]
    tool, yaw = state[:, TOOL][:, :3], state[:, TOOL][:, 3]
    with full_precision():
        pixel, depth = geometry.project(centre[:, None], camera)
        corner = pixel[:, 0].nan_to_num().clamp(min=0).minimum(constant(width, height)).round().long() - side // 2
        rows, columns = window_pixels(corner, (side, side), (width, height))
        at = index[:, None, None], rows, columns
        if "depth_mm" in frames:
            measured = frames["depth_mm"][at].flatten(1)[..., None] / 1000
            depth = torch.where(measured > 0, measured, depth)
        pixels = torch.stack(torch.broadcast_tensors(columns, rows), dim=-1).flatten(1, 2)
        points = geometry.lift(pixels, depth, camera)
    from_tool = (points - tool[:, None]).square().sum(dim=-1, keepdim=True).sqrt()
    places = [(points - centre[:, None]) / _SCALE, points[..., 2:] / 0.03, from_tool / _SCALE - 2]
    channels = torch.cat([frames["colour"][at].flatten(1, 2) / 64 - 2, *places], dim=-1)
    gripper = [torch.cos(2 * yaw), torch.sin(2 * yaw), 25 * state[:, WIDTH] - 1, state[:, CLOSED], state[:, BUSY]]
    context = torch.cat([torch.tanh((tool - centre) / 0.1) * 2, torch.stack(gripper, dim=1), 4 * centre], dim=1)
    return channels.clamp(-3, 3).unflatten(1, (side, side)), context


class Locator(nn.Module):
    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        width, self.landmarks = config.locator_width, config.landmarks
        self.stem = nn.Sequential(nn.Conv2d(8, 32, 2, 2), nn.SiLU(), nn.Conv2d(32, width, 4, 2, 1))
        self.sought, self.hint = nn.Embedding(config.intents * config.landmarks, 32), mlp(32 + _CONTEXT, 128, 2 * width)
        self.body = nn.Sequential(*(Residual(width, 1 + n % 2) for n in range(config.locator_layers)), nn.SiLU())
        self.attention = nn.Conv2d(width, _HEADS, 1)
        self.head = mlp(_HEADS * (width + 2) + 32 + _CONTEXT, 3 * width, 3 * width, 5)

    def forward(self, crops: Tensor, contexts: Tensor, intent: Tensor, landmark: Tensor) -> tuple[Tensor, Tensor]:
        """The landmark's offset (B, 3) from the crop's centre, and the cosine and sine (B, 2) of twice its yaw."""
        given = torch.cat([self.sought(intent * self.landmarks + landmark), contexts], dim=1)
        gain, bias = self.hint(given)[..., None, None].chunk(2, dim=1)
        features = self.body(self.stem(crops.permute(0, 3, 1, 2)) * (1 + gain) + bias)
        weights = self.attention(features).float().flatten(2).softmax(-1)
        with full_precision():
            side = features.shape[2]
            cells = (cell_centres(side, side, 4).flatten(0, 1) - 2 * side) / 10
            pooled = torch.cat([weights @ features.float().flatten(2).mT, weights @ cells], dim=-1)
            out = self.head(torch.cat([pooled.flatten(1), given], dim=1))
        return out[:, :3] * _SCALE, out[:, 3:]
