"""The emulated drivers of one cell: their clock, their faults and their audit."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from trajskill_interfaces.srv import AuditMotion, InjectFault

from trajskill_core import franka
from trajskill_core.camera import Frame
from trajskill_core.cell import Cell
from trajskill_core.ros.messages import transform_message
from trajskill_sim.driver.arm import Arm
from trajskill_sim.driver.camera import CameraDriver
from trajskill_sim.driver.gripper import Gripper
from trajskill_sim.driver.trajectory_action import TrajectoryAction
from trajskill_sim.driver.world import World

TICK = 0.02
FAULTS = (
    "silent_camera frozen_camera silent_state reflex hung_gripper missed_grasp blocked_arm clock_forward clock_back"
)
_CLOCK_JUMP = 3.0


class Drivers:
    """Runs on the node's executor thread. `world` gives the present scene, which a reset replaces.

    With `wall_clock` it stamps with the system's time and catches up after a stall, as hardware does. Otherwise it
    publishes /clock, which falls behind instead.
    """

    def __init__(self, node: Node, cell: Cell, world: Callable[[], World], wall_clock: bool) -> None:
        self._cell, self._world, self._longest_step = cell, world, 1.0 if wall_clock else 0.1
        self.arm, self.camera = Arm(node, cell, world), CameraDriver(node, cell)
        self.gripper = Gripper(node, cell, world)
        self._action = TrajectoryAction(node, cell.arm_controller, self.arm) if cell.mode == "joint" else None
        self._clock = None if wall_clock else node.create_publisher(Clock, "/clock", 1)
        self._merged = node.create_publisher(JointState, "joint_states", 1)
        self._tf = node.create_publisher(TFMessage, "/tf", 10)
        node.create_service(InjectFault, "sim/fault", self._inject)
        node.create_service(AuditMotion, "sim/audit", self._audit)
        self._system_time, self._jumped = time.time() - time.monotonic(), 0.0
        self.restart()

    def restart(self) -> None:
        """Call when the world has been rebuilt, or run ahead of real time."""
        self._now = self._world().time
        self._epoch = time.monotonic() - self._now

    @property
    def _stamp_offset(self) -> float:
        return self._jumped + (10 * _CLOCK_JUMP if self._clock else self._system_time + self._epoch)

    def _header(self, frame: str = "") -> Header:
        return Header(stamp=Time(seconds=max(self._now + self._stamp_offset, 0)).to_msg(), frame_id=frame)

    def tick(self) -> None:
        """Call every `TICK`."""
        behind = time.monotonic() - self._epoch - self._now
        if behind > self._longest_step:
            self._epoch, behind = self._epoch + behind - TICK, TICK
        self._now += behind
        self.arm.advance(self._now, self._epoch, self._stamp_offset)
        self.gripper.update()
        if self._action:
            self._action.update()
        self.arm.publish(header := self._header())
        if self._clock:
            self._clock.publish(Clock(clock=header.stamp))

    def publish_frame(self, frame: Frame) -> None:
        """The camera, and the topics that the real driver publishes at about its rate."""
        world, cell = self._world(), self._cell
        self.gripper.publish(self._header())
        self.camera.publish(frame, self._header())
        position = [*world.joints, world.width / 2, world.width / 2]
        self._merged.publish(
            JointState(header=self._header(), name=cell.joints + self.gripper.names, position=position)
        )
        if self._tf.get_subscription_count():
            poses = franka.forward(world.joints)
            local = [poses[0], *np.linalg.solve(poses[:-1], poses[1:])]
            frames = [cell.base, *(f"{cell.robot_type}_link{i}" for i in range(1, 8)), f"{cell.robot_type}_hand_tcp"]
            links = zip(local, map(self._header, frames), frames[1:], strict=False)
            self._tf.publish(TFMessage(transforms=[transform_message(*link) for link in links]))

    def _inject(self, request: Any, _response: Any) -> Any:
        """A reflex lasts until recovery and slippery fingers until a reset; a clock stays where it jumped to."""
        fault, at = request.fault, time.monotonic()
        if fault and fault not in FAULTS.split():
            return InjectFault.Response(message=f"There is no fault {fault!r}. Choose from {FAULTS}.")
        if self.gripper.hung:
            self.gripper.abort()
        self.camera.silent, self.camera.frozen = fault == "silent_camera", fault == "frozen_camera"
        self.arm.silent, self.gripper.hung = fault == "silent_state", fault == "hung_gripper"
        self.arm.block(fault == "blocked_arm")
        self._jumped += {"clock_forward": _CLOCK_JUMP, "clock_back": -_CLOCK_JUMP}.get(fault, 0)
        if fault == "missed_grasp":
            self._world().set_slippery(True)
        if fault == "reflex":
            self.arm.hardware.reflex("cartesian_reflex")
        return InjectFault.Response(success=True, at=at)

    def _audit(self, _request: Any, _response: Any) -> Any:
        audit = self.arm.audit
        return AuditMotion.Response(
            limits=list(audit.peaks),
            peaks=list(audit.peaks.values()),
            last_moved=audit.last_moved,
            last_gripped=self.gripper.last_goal,
            chunk_gaps=audit.chunk_gaps,
        )
