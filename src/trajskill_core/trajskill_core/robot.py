"""What a controller sees and commands, whichever robot it drives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.trajectory import Trajectory

RATE_HZ = 10
ACTION_NAMES = ["x", "y", "z", "yaw", "close", "done"]
ACTION_CONVENTION = "absolute tool setpoint in the base frame at 10 Hz; close 1 = grasp; done 1 = finished"
STATE_NAMES = [*franka.JOINT_NAMES, "x", "y", "z", "yaw", "width", "closed", "busy"]
TOOL, WIDTH, CLOSED, BUSY = slice(7, 11), 11, 12, 13
"""Places in a state vector."""
CLOSE, DONE = 4, 5
"""Places in an action vector."""
EMPTY_WIDTH = 0.012
"""Closed fingers nearer than this hold nothing."""


@dataclass(frozen=True)
class Observation:
    time: float  # when the frame was taken, on the robot's clock
    frame: Frame
    joints: Array
    width: float  # between the fingers
    closed: bool  # the last gripper command was a grasp
    busy: bool  # that command had not finished at `time`
    force: float = 0.0  # newtons that the surroundings put on the arm

    @property
    def holding(self) -> bool:
        return self.closed and not self.busy and self.width > EMPTY_WIDTH

    @cached_property
    def state(self) -> Array:
        """The vector that `STATE_NAMES` describes."""
        return np.concatenate([self.joints, franka.tool_pose(self.joints), [self.width, self.closed, self.busy]])


class Robot(Protocol):
    """An arm, a gripper and a camera: simulated in this process, or behind franka_ros2's topics."""

    def observe(self) -> Observation:
        """Wait for the next frame."""

    def now(self) -> float:
        """Seconds on the robot's clock."""

    def follow(self, trajectory: Trajectory) -> None:
        """Replace the arm's motion. The first point is where its reference is at `trajectory.start`."""

    def grip(self, close: bool) -> None:
        """Start a grasp or an opening, without waiting for it."""
