"""The scripted expert that makes training data. It has no memory, so it can label any state."""

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.robot import BUSY, CLOSED, EMPTY_WIDTH, TOOL, WIDTH
from trajskill_core.steering import approach, pursue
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
        return np.array([*(tool + pursue(tool, path)), yaw, not arrived, 0])
    if busy or closed:
        return np.array([*tool, yaw, closed and busy, 0])
    if placed:
        return np.array([*tool[:2], tool[2] + 0.08, yaw, 0, tool[2] > 0.1])
    setpoint, aligned = approach(state[TOOL], grasp)
    return np.array([*setpoint, aligned, 0])
