"""The gate between tool setpoints and the arm: what leaves it is finite, within limits, and ends at rest."""

from dataclasses import dataclass

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array, limit_norm
from trajskill_core.errors import TaskError
from trajskill_core.robot import RATE_HZ
from trajskill_core.trajectory import Trajectory

_PERIOD = 1 / RATE_HZ


@dataclass(frozen=True)
class Limits:
    workspace_min: tuple[float, float, float] = (0.24, -0.48, 0.012)  # of the TCP, in the base frame
    workspace_max: tuple[float, float, float] = (0.76, 0.48, 0.55)
    reach: float = 0.11  # the furthest a setpoint may lead the arm's reference
    turn: float = 0.6  # the same for yaw
    lag: float = 0.15  # time constant with which the reference approaches a setpoint
    speed: float = 0.9  # fraction of the joint speed limits
    acceleration: float = 6.0  # rad/s²
    following_error: float = 0.25  # rad between reference and measurement that means a blocked arm


class Gate:
    """Turns chunks of setpoints into joint trajectories, each continuing the one before."""

    def __init__(self, joints: Array, limits: Limits | None = None) -> None:
        if not np.all((joints >= franka.SAFE_MIN - 0.01) & (joints <= franka.SAFE_MAX + 0.01)):
            raise TaskError("The arm starts too near a joint limit. Guide it towards its home pose.")
        self.limits = limits or Limits()
        self._trajectory, self._sent = Trajectory.hold(joints), 0.0

    def command(self, setpoints: Array, measured: Array, now: float) -> Trajectory:
        """A trajectory that chases tool poses (N, 4), one per period, and then brakes."""
        if not np.isfinite(setpoints).all():
            raise TaskError("The policy gave a non-finite command. Check the checkpoint and the camera's depth.")
        position, velocity = self._reference(now)
        if not np.abs(position - measured).max() < self.limits.following_error + 0.3 * np.abs(velocity).max():
            raise TaskError("The arm is not following its commands. Check for a collision or an inactive controller.")
        limits, tool = self.limits, franka.tool_pose(position)
        inside = np.clip(setpoints[:, :3], limits.workspace_min, limits.workspace_max)
        yaw = np.clip(np.clip(setpoints[:, 3], *franka.YAW_RANGE), tool[3] - limits.turn, tool[3] + limits.turn)
        near = np.column_stack([tool[:3] + limit_norm(inside - tool[:3], limits.reach), yaw])
        return self._chase(franka.inverse(near, position), position, velocity, now)

    def brake(self, now: float) -> Trajectory:
        """The quickest stop."""
        return self._chase(np.empty((0, 7)), *self._reference(now), now)

    def _reference(self, now: float) -> tuple[Array, Array]:
        position, velocity = self._trajectory.sample(np.array([now - self._sent]))
        return position[0], velocity[0]

    def _chase(self, targets: Array, position: Array, velocity: Array, now: float) -> Trajectory:
        """Accelerations are constant between points, so the controller's cubic spline keeps the limits too."""
        limits = self.limits
        positions, velocities = [position], [velocity]
        while len(positions) <= max(len(targets), 1) or velocity.any():
            wanted = np.zeros(7)
            if len(positions) <= len(targets):
                gap = targets[len(positions) - 1] - position - velocity * _PERIOD / 2
                stoppable = np.sqrt(limits.acceleration * np.abs(gap)) + 1e-9
                fastest = np.minimum(limits.speed * franka.SAFE_VELOCITY, stoppable)
                wanted = gap / max(limits.lag, (np.abs(gap) / fastest).max())
            excess = np.abs(wanted - velocity).max() / (limits.acceleration * _PERIOD)
            reached = wanted if excess <= 1 else velocity + (wanted - velocity) / excess
            position, velocity = position + (velocity + reached) * _PERIOD / 2, reached
            positions.append(position)
            velocities.append(velocity)
        self._trajectory = Trajectory(np.arange(len(positions)) * _PERIOD, np.array(positions), np.array(velocities))
        self._sent = now
        return self._trajectory
