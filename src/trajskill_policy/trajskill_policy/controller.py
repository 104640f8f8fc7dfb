"""From the robot's state, the located object and the read path to a chunk of actions."""

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator
from torch import Tensor, nn

from trajskill_core import franka
from trajskill_core.arrays import Array, arc_length, interpolate, limit_norm, resample
from trajskill_core.compute import mlp
from trajskill_core.robot import BUSY, CLOSED, TOOL, WIDTH

CHUNK = 4
STEP_SCALE = np.array([0.1, 0.1, 0.1, 0.6])
"""The network's outputs are setpoints relative to the tool, in these units."""
_AHEAD = np.array([0, 0.06, 0.12])
_FEATURES = 36


def smooth_path(waypoints: Array) -> Array:
    """A dense, evenly spaced curve through waypoints (K, 3)."""
    along = arc_length(waypoints) + 1e-6 * np.arange(len(waypoints))
    return resample(PchipInterpolator(along, waypoints)(np.linspace(0, along[-1], 64)), 160)


def features(states: Array, grasps: Array, path: Array) -> Array:
    """(N, 36) from states (N, 14), grasp poses (N, 4) and a smooth path: all relative to the tool."""
    tool, yaw = states[:, TOOL][:, :3], states[:, TOOL][:, 3]
    along = arc_length(path)
    here = along[np.linalg.norm(path - tool[:, None], axis=-1).argmin(axis=1)]
    ahead = interpolate((here[:, None] + _AHEAD).ravel(), along, path).reshape(len(tool), -1, 3) - tool[:, None]
    to_grasp, to_end, turn = grasps[:, :3] - tool, path[-1] - tool, franka.turn_to_grasp(grasps[:, 3], yaw)
    vectors = [limit_norm(to_grasp, 0.3) * 8, np.tanh(to_grasp / 0.03), np.tanh(to_end / 0.05)]
    vectors.append(limit_norm(ahead, 0.15).reshape(len(tool), -1) * 15)
    gaps = [to_grasp[:, :2], to_grasp[:, 2:], to_end, ahead[:, 0, :2], (grasps[:, :3] - path[-1])[:, :2], turn[:, None]]
    distances = [np.log(np.linalg.norm(gap, axis=1) / 0.03 + 0.1) for gap in gaps]
    width = states[:, WIDTH]
    scalars = [turn, np.tanh(turn / 0.4), 10 * tool[:, 2] - 1, np.tanh(tool[:, 2] / 0.1), np.tanh(width / 0.02)]
    scalars += [25 * width - 1, 2 * states[:, CLOSED] - 1, 2 * states[:, BUSY] - 1]
    scalars += [np.tanh((along[-1] - here) / 0.15), *limit_norm(to_grasp, 0.11).T * 10]
    return np.column_stack([*vectors, *distances, *scalars]).astype(np.float32)


class Controller(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = mlp(_FEATURES, 192, 192, 192, CHUNK * 6)

    def forward(self, inputs: Tensor) -> Tensor:
        """(B, CHUNK, 6): setpoints in `STEP_SCALE` from the tool, then the logits of closing and of being done."""
        return self.layers(inputs).unflatten(-1, (CHUNK, 6))

    def actions(self, inputs: Tensor, tool: Array) -> Array:
        """One chunk (CHUNK, 6) in the action convention."""
        out = self(inputs)[0]
        return np.hstack([tool + out[:, :4].cpu().numpy() * STEP_SCALE, torch.sigmoid(out[:, 4:]).cpu().numpy()])
