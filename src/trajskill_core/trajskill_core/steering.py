"""Setpoints that bring the tool to a grasp and along a path. They have no memory, so they suit any state."""

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array, arc_length, limit_norm


def approach(tool: Array, grasp: Array, care: float = 1.0) -> tuple[Array, bool]:
    """The next tool pose on the way to a grasp pose, and whether to close. More `care` narrows the way down."""
    offset, turn = grasp[:3] - tool[:3], float(franka.turn_to_grasp(grasp[3], tool[3]))
    distance = np.linalg.norm(offset[:2])
    aligned = distance < 0.008 and abs(offset[2]) < 0.009 and abs(turn) < 0.15
    # A funnel: above an obstacle when far, above the other objects when near, down only when lined up.
    hover = np.interp(distance + 0.04 * abs(turn), [0.012 / care, 0.04 / care, 0.08, 0.16], [0, 0.08, 0.1, 0.18])
    climb = offset[2] + hover
    step = np.append(offset[:2] * np.interp(climb, [0.03, 0.08], [1, 0.1]), climb)
    return tool + np.append(limit_norm(step, 0.11), np.clip(turn, -0.6, 0.6)), bool(aligned)


def pursue(tool: Array, path: Array, table: float = 0.0) -> Array:
    """The step (3,) of pure pursuit along a dense, even path (N, 3). It rises first when low and off the path."""
    along, distances = arc_length(path), np.linalg.norm(path - tool, axis=1)
    nearest = distances.argmin()
    ahead = np.array([np.interp(along[nearest] + 0.06, along, axis) for axis in path.T])
    remaining = along[-1] - along[nearest]
    step = (ahead - tool) * np.interp(remaining, [0.08, 0.16], [1, 1.35])
    stray = np.linalg.norm((path[nearest] - tool)[:2])
    step[2] += np.interp(stray, [0.015, 0.05], [0, 0.07]) * np.interp(tool[2] - table, [0.08, 0.13], [1, 0])
    return limit_norm(step, 0.085)
