"""A `Robot` behind the drivers' topics and actions. Whenever it waits, it watches for faults."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np
from rclpy.node import Node

from trajskill_core.cell import Cell
from trajskill_core.errors import FaultError
from trajskill_core.robot import Observation
from trajskill_core.ros.camera import Rgbd
from trajskill_core.ros.topics import POLL
from trajskill_core.trajectory import Trajectory
from trajskill_policy.ros_arm import RosArm
from trajskill_policy.ros_gripper import RosGripper
from trajskill_policy.safety import TAKE_OVER, Gate, Limits


class RosRobot:
    def __init__(self, node: Node, cell: Cell) -> None:
        self.arm, self.gripper, self.camera = RosArm(node, cell), RosGripper(node, cell), Rgbd(node, cell)
        self._cell, self._check = cell, lambda: None
        self._seen_at, self._gripping_until = 0.0, -np.inf
        self.reactions: deque[float] = deque(maxlen=1000)  # seconds from a picture's arrival to its command
        self._unanswered: float | None = None

    def begin(self, check: Callable[[], None]) -> None:
        """Start watching the arm and the gripper. `check` is called with every look, and may raise."""
        self.gripper.begin()
        self.arm.listen()
        self._check, self._seen_at, self._gripping_until = check, time.monotonic(), -np.inf
        self._unanswered = None

    def watch(self) -> None:
        self._check()
        self.arm.watch()
        if self.gripper.busy:
            self._gripping_until = self.arm.stamp
        self.gripper.watch()

    def pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.watch()
            time.sleep(POLL)
        self._seen_at = time.monotonic()

    def take_over(self) -> None:
        self.follow(Gate(self.arm.joints(), Limits(self._cell)).take_over(self.now()))
        self.pause(TAKE_OVER)
        self.camera.glance()  # it has waited meanwhile, and the first action should not be on an old picture

    def observe(self) -> Observation:
        while True:
            self.watch()
            now, fresh = time.monotonic(), None if self.arm.overdue else self.camera.fresh()
            if fresh:
                break
            if not self.arm.overdue and now - self._seen_at > self._cell.camera_timeout:
                raise FaultError(self.camera.frozen)
            time.sleep(POLL)
        (stamp, frame), self._seen_at, self._unanswered = fresh, now, self.camera.arrival
        self.watch()  # for the state that came with the picture
        if abs(age := self.arm.stamp - stamp) > self._cell.camera_timeout:
            raise FaultError(
                f"The camera's pictures are stamped {age:+.2f} s before the arm's state: a clock has jumped, the two "
                "machines' clocks differ, or the camera lags. `trajskill doctor` tells which."
            )
        gripper, taken = self.gripper, self.now() - age
        busy = gripper.busy or self._gripping_until > stamp
        return Observation(taken, frame, self.arm.joints(stamp), gripper.width, gripper.closed, busy, self.arm.force)

    def now(self) -> float:
        return self.arm.now()

    def follow(self, trajectory: Trajectory) -> None:
        self.arm.follow(trajectory)
        if self._unanswered:
            self.reactions.append(time.monotonic() - self._unanswered)
        self._unanswered = None

    def grip(self, close: bool) -> None:
        self.gripper.grip(close)
