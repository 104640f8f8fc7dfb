"""Joint trajectories, interpolated as ros2_control's joint_trajectory_controller does."""

from dataclasses import dataclass

import numpy as np

from trajskill_core.arrays import Array


@dataclass(frozen=True)
class Trajectory:
    time: Array  # (N,) seconds from the start, strictly increasing, N >= 2
    position: Array  # (N, 7)
    velocity: Array  # (N, 7)
    start: float = 0.0  # on the robot's clock

    @classmethod
    def hold(cls, joints: Array, start: float = 0.0) -> "Trajectory":
        return cls(np.array([0.0, 0.1]), np.tile(joints, (2, 1)), np.zeros((2, 7)), start)

    @property
    def end(self) -> float:
        return self.start + float(self.time[-1])

    def sample(self, times: Array) -> tuple[Array, Array]:
        """Positions and velocities (M, 7) on the cubic spline, `times` after its start; the ends are held."""
        return self.motion(times)[:2]

    def motion(self, times: Array) -> tuple[Array, Array, Array]:
        """`sample`, with accelerations."""
        running = (times <= self.time[-1])[:, None]
        times = np.clip(times, self.time[0], self.time[-1])
        end = np.clip(np.searchsorted(self.time, times), 1, len(self.time) - 1)
        span = (self.time[end] - self.time[end - 1])[:, None]
        t = (times - self.time[end - 1])[:, None]
        start, v0, v1 = self.position[end - 1], self.velocity[end - 1], self.velocity[end]
        mean = (self.position[end] - start) / span
        square, cube = (3 * mean - 2 * v0 - v1) / span, (v0 + v1 - 2 * mean) / span**2
        position = start + t * (v0 + t * (square + t * cube))
        return position, running * (v0 + t * (2 * square + 3 * t * cube)), running * (2 * square + 6 * t * cube)

    def at(self, now: float) -> tuple[Array, Array, Array]:
        """Position, velocity and acceleration (7,) at a time on the robot's clock."""
        position, velocity, acceleration = self.motion(np.array([now - self.start]))
        return position[0], velocity[0], acceleration[0]
