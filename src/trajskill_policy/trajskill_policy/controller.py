"""From the robot's state, the located landmarks and the plan to a chunk of actions."""

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator
from torch import Tensor, nn

from trajskill_core import franka
from trajskill_core.arrays import Array, arc_length, interpolate, limit_norm, resample
from trajskill_core.compute import mlp
from trajskill_core.robot import BUSY, CLOSED, TOOL, WIDTH
from trajskill_policy.config import PolicyConfig

STEP_SCALE = np.array([0.1, 0.1, 0.1, 0.6])
"""The network's outputs are setpoints relative to the tool, in these units."""
_AHEAD = np.array([0, 0.06, 0.12])
_OF_STATE, _OF_PATH, _PER_PAIR = 9, 16, 15


def smooth_path(waypoints: Array) -> Array:
    """A dense, evenly spaced curve through waypoints (K, 3)."""
    along = arc_length(waypoints) + 1e-6 * np.arange(len(waypoints))
    return resample(PchipInterpolator(along, waypoints)(np.linspace(0, along[-1], 64)), 160)


def _log_distance(gap: Array) -> Array:
    return np.log(np.linalg.norm(gap, axis=1) / 0.03 + 0.1)


def features(states: Array, grasps: Array, path: Array) -> Array:
    """Of states (N, 14), the object's grasp poses (N, 4) and a smooth path, which is empty if it is not followed."""
    tool, width = states[:, TOOL][:, :3], states[:, WIDTH]
    turn = franka.turn_to_grasp(grasps[:, 3], states[:, TOOL][:, 3])
    columns = [turn, np.tanh(turn / 0.4), _log_distance(turn[:, None]), np.tanh(tool[:, 2] / 0.1), 25 * width - 1]
    columns += [
        np.tanh(width / 0.02),
        np.tanh((width - 0.06) / 0.02),
        2 * states[:, CLOSED] - 1,
        2 * states[:, BUSY] - 1,
    ]
    if len(path):
        along, to_end = arc_length(path), path[-1] - tool
        here = along[np.linalg.norm(path - tool[:, None], axis=-1).argmin(axis=1)]
        ahead = interpolate((here[:, None] + _AHEAD).ravel(), along, path).reshape(len(tool), -1, 3) - tool[:, None]
        columns += [np.tanh(to_end / 0.05), limit_norm(ahead, 0.15).reshape(len(tool), -1) * 15]
        columns += map(_log_distance, [to_end, ahead[:, 0, :2], (grasps[:, :3] - path[-1])[:, :2]])
        columns.append(np.tanh((along[-1] - here) / 0.15))
    return np.column_stack(columns).astype(np.float32)


def _relations(points: Tensor) -> Tensor:
    """Where points (B, N, 3) are, and how each lies from each other one at several scales."""
    gaps = torch.cat([points[:, index + 1 :] - points[:, index, None] for index in range(points.shape[1] - 1)], dim=1)
    lengths = torch.cat([part.norm(dim=-1, keepdim=True) for part in (gaps, gaps[..., :2], gaps[..., 2:])], dim=-1)
    near = gaps / lengths[..., :1].clamp(min=0.11)
    scales = [
        6 * gaps,
        near,
        torch.tanh(gaps / 0.03),
        torch.log(gaps.abs() / 0.03 + 0.3),
        torch.log(lengths / 0.03 + 0.1),
    ]
    return torch.cat([6 * (points - 0.3).flatten(1), torch.cat(scales, dim=-1).flatten(1)], dim=1)


class Controller(nn.Module):
    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        width, points = config.controller_width, 1 + config.landmarks
        inputs = _OF_STATE + _OF_PATH * config.follows_path + 3 * points + _PER_PAIR * points * (points - 1) // 2
        self.enter, self.leave = nn.Linear(inputs, width), nn.Linear(width, config.chunk * 6)
        self.layers = nn.ModuleList(mlp(width, width, width) for _ in range(config.controller_layers))
        self.styles = nn.Parameter(torch.zeros(config.controller_layers, config.intents, 2, width))

    def forward(self, given: Tensor, points: Tensor, intent: Tensor) -> Tensor:
        """From `features`, the tool and the landmarks (B, 1 + K, 3), and the kind of task.

        Gives (B, chunk, 6): setpoints in `STEP_SCALE` from the tool, then the logits of closing and of being done.
        """
        hidden = self.enter(torch.cat([given, _relations(points)], dim=1))
        chosen = (intent[:, None] == torch.arange(self.styles.shape[1], device=intent.device)).float()
        for layer, styles in zip(self.layers, self.styles, strict=True):
            gain, bias = (chosen @ styles.flatten(1)).chunk(2, dim=1)
            hidden = hidden + layer(hidden * (1 + gain) + bias)
        return self.leave(hidden).unflatten(-1, (-1, 6))
