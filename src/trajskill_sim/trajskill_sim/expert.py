"""The scripted expert that makes training data. It has no memory, so it can label any state."""

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array, arc_length, limit_norm
from trajskill_core.robot import BUSY, CLOSED, EMPTY_WIDTH, TOOL, WIDTH
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.scene import Item

RELEASE_HEIGHT = 0.012
"""How far above its resting place the expert lets a food go."""


def grasp_pose(kitchen: Kitchen, food: Item) -> Array:
    """The tool pose that grasps a food across its length; the yaw holds modulo a half turn."""
    position, rotation = kitchen.pose(food)
    return np.append(position, 0.0 if food.kind.round else np.arctan2(rotation[1, 0], rotation[0, 0]))


def expert_action(state: Array, grasp: Array, path: Array) -> Array:
    """The action that brings the food at `grasp` along the tool path `path` (N, 3), densely and evenly sampled."""
    tool, yaw = state[TOOL][:3], state[TOOL][3]
    closed, busy = bool(state[CLOSED]), bool(state[BUSY])
    placed = np.linalg.norm(grasp[:2] - path[-1, :2]) < 0.1
    if closed and not busy and state[WIDTH] > EMPTY_WIDTH:
        arrived = np.linalg.norm(path[-1] - tool) < 0.014
        return np.array([*(tool + _carry(tool, path)), yaw, not arrived, 0])
    if busy or closed:
        return np.array([*tool, yaw, closed and busy, 0])
    if placed:
        return np.array([*tool[:2], tool[2] + 0.08, yaw, 0, tool[2] > 0.1])
    offset, turn = grasp[:3] - tool, float(franka.turn_to_grasp(grasp[3], yaw))
    distance = np.linalg.norm(offset[:2])
    aligned = distance < 0.008 and abs(offset[2]) < 0.009 and abs(turn) < 0.15
    # A funnel: above the obstacle when far, above the other foods when near, down only when lined up.
    hover = np.interp(distance + 0.04 * abs(turn), [0.012, 0.04, 0.08, 0.16], [0, 0.08, 0.1, 0.18])
    climb = offset[2] + hover
    step = np.append(offset[:2] * np.interp(climb, [0.03, 0.08], [1, 0.1]), climb)
    return np.array([*(tool + limit_norm(step, 0.11)), yaw + np.clip(turn, -0.6, 0.6), aligned, 0])


def _carry(tool: Array, path: Array) -> Array:
    """Pure pursuit, rising first when low and off the path."""
    along, distances = arc_length(path), np.linalg.norm(path - tool, axis=1)
    nearest = distances.argmin()
    ahead = np.array([np.interp(along[nearest] + 0.06, along, axis) for axis in path.T])
    remaining = along[-1] - along[nearest]
    step = (ahead - tool) * np.interp(remaining, [0.08, 0.16], [1, 1.35])
    stray = np.linalg.norm((path[nearest] - tool)[:2])
    step[2] += np.interp(stray, [0.015, 0.05], [0, 0.07]) * np.interp(tool[2], [0.08, 0.13], [1, 0])
    return limit_norm(step, 0.085)
