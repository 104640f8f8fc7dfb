"""The arm's side of franka_ros2: the motion controller's topics, the broadcasters and the reflexes."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from franka_msgs.msg import FrankaRobotState
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory

from trajskill_core import franka, names
from trajskill_core.arrays import Array
from trajskill_core.cell import Cell
from trajskill_core.ros.messages import pose_message, pose_of, seconds
from trajskill_core.ros.topics import Recent
from trajskill_core.trajectory import Trajectory
from trajskill_sim.driver import controller
from trajskill_sim.driver.audit import Audit
from trajskill_sim.driver.hardware import JOINT_BROADCASTER, REFLEX_FORCE, Hardware
from trajskill_sim.driver.world import World

_BEST_EFFORT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATENCY = 0.008
"""Of a command from its sending. A real-time machine is prompt; this process wakes late by a varying part of this."""
_OBSTACLE_STEP = 0.008
_OBSTACLE_STIFFNESS, _OBSTACLE_DAMPING = 1000.0, 0.05  # N/m, and seconds of it


class Arm:
    def __init__(self, node: Node, cell: Cell, world: Callable[[], World]) -> None:
        self._node, self._cell, self._world = node, cell, world
        self._model, self.hardware, self.silent = franka.MODELS[cell.robot_type], Hardware(node, cell), False
        reliable, name = QoSProfile(depth=10), cell.arm_controller
        if cell.mode == "joint":
            self._commands = Recent(node, JointTrajectory, f"{name}/joint_trajectory", 1, reliable)
            self._uptake = node.create_publisher(JointTrajectoryControllerState, f"{name}/controller_state", 1)
        else:
            self._commands = Recent(node, PoseStamped, names.TARGET_POSE, 1, reliable)
            self._postures = Recent(node, JointState, names.TARGET_JOINTS, 1, reliable)
        self._state = node.create_publisher(JointState, cell.arm_state_topic, _BEST_EFFORT)
        prefix = cell.broadcaster
        self._wrench = node.create_publisher(WrenchStamped, f"{prefix}/external_wrench_in_base_frame", _BEST_EFFORT)
        self._pose = node.create_publisher(PoseStamped, f"{prefix}/current_pose", _BEST_EFFORT)
        self._robot_state = node.create_publisher(FrankaRobotState, f"{prefix}/robot_state", 1)
        self._summary = FrankaRobotState(control_command_success_rate=1.0)
        self.reset()

    def reset(self) -> None:
        """Hold the arm where the world has put it."""
        self.audit, self._force, self._felt = Audit(self._model), np.zeros(3), np.zeros(3)
        self._in_flight: deque[tuple[float, Any]] = deque()
        self._obstacle: Array | None = None
        self._world().set_slippery(False)
        self.controlled = self._cell.arm_controller in self.hardware.active
        self.now, self._stamp_offset = self._world().time, 0.0
        self._world().set_braked(not self.controlled)
        self.hold()

    def hold(self) -> None:
        self._follow(Trajectory.hold(self._world().joints, self.now))

    def _follow(self, reference: Trajectory) -> None:
        self.reference = reference
        self._world().follow(reference)

    def block(self, blocked: bool) -> None:
        """Catch the hand where it is in something springy, or let it go."""
        self._obstacle = franka.forward(self._world().joints)[7, :3, 3] if blocked else None
        self._world().push(np.zeros(3))

    def advance(self, until: float, epoch: float, stamp_offset: float) -> None:
        """Run to the world's time `until`, acting on each command at its arrival, as a 1 kHz controller would.

        The world's time is the monotonic clock less `epoch`, and stamps less `stamp_offset`.
        """
        self._stamp_offset = stamp_offset
        for arrival, transit, message in self._commands.take_with_transit():
            self.audit.chunk(arrival, self.reference)
            self._in_flight.append((arrival - min(max(transit, 0), _LATENCY) + _LATENCY - epoch, message))
        while self._in_flight and self._in_flight[0][0] <= until:
            due, message = self._in_flight.popleft()
            self._run(max(due, self.now))
            if self.controlled:
                self.receive(message)
        self._run(until)
        world = self._world()
        self.audit.measured(joints := world.joints, velocities := world.velocities)
        before, self._force = self._force, world.force
        self._felt = min(before, self._force, key=np.linalg.norm)  # the real estimate is filtered, and misses a spike
        if self.controlled and np.linalg.norm(self._felt) > REFLEX_FORCE:
            self.hardware.reflex("cartesian_reflex")
        elif self.controlled and (np.abs(velocities) > self._model.speed_limit(joints, velocities) + 1e-3).any():
            self.hardware.reflex("joint_velocity_violation")
        if self.controlled != (self._cell.arm_controller in self.hardware.active):
            self.controlled = not self.controlled
            self.audit.interrupt()
            self.hold()
            world.set_braked(not self.controlled)

    def _run(self, until: float) -> None:
        self.now, world = until, self._world()
        while self._obstacle is not None and world.time + _OBSTACLE_STEP < until:  # a longer step would fling the arm
            ahead = franka.forward(world.joints + _OBSTACLE_DAMPING * world.velocities)[7, :3, 3]
            world.push(_OBSTACLE_STIFFNESS * (self._obstacle - ahead))
            world.advance(_OBSTACLE_STEP)
        world.advance(max(until - world.time, 0))
        if self.controlled and self._cell.mode == "joint":
            self.audit.commanded(self.reference, until)

    def refusal(self, message: JointTrajectory) -> str:
        if not self.controlled:
            return "the controller is not active"
        return controller.rejection(message, self._cell.joints, self.now + self._stamp_offset)

    def receive(self, message: Any) -> None:
        cell, joints, now, stamp = self._cell, self._world().joints, self.now, self.now + self._stamp_offset
        if cell.mode == "cartesian":
            target, postures = pose_of(message), self._postures.messages
            self.audit.note("target distance", np.linalg.norm((target - franka.forward(joints)[7])[:3, 3]) / 0.02)
            reference = controller.pull(self.reference, target, postures[-1].position if postures else joints, now)
        elif reason := self.refusal(message):
            self._node.get_logger().error(f"Trajectory rejected: {reason}.")  # and the old one goes on
            return
        else:
            start = seconds(message.header.stamp)
            reference = controller.replace(self.reference, message, cell.joints, now, start and start - stamp)
        if np.isfinite(reference.position).all() and np.isfinite(reference.velocity).all():
            self._follow(reference)
        else:
            self.audit.note("commanded position", np.nan)
            self.hardware.reflex("instability_detected")

    def publish(self, header: Header) -> None:
        cell, world, active = self._cell, self._world(), set() if self.silent else self.hardware.active
        if JOINT_BROADCASTER in active:
            motion = {"position": world.joints.tolist(), "velocity": world.velocities.tolist()}
            self._state.publish(JointState(header=header, name=cell.joints, **motion))
        if cell.mode == "joint" and cell.arm_controller in active and self._uptake.get_subscription_count():
            uptake = JointTrajectoryControllerState(header=header, joint_names=cell.joints, speed_scaling_factor=1.0)
            uptake.reference.positions = self.reference.at(world.time)[0].tolist()
            uptake.feedback.positions = world.joints.tolist()
            self._uptake.publish(uptake)
        if not (cell.has_broadcaster and cell.broadcaster in active):
            return
        header = Header(stamp=header.stamp, frame_id="base")
        wrench, summary = WrenchStamped(header=header), self._summary
        wrench.wrench.force.x, wrench.wrench.force.y, wrench.wrench.force.z = (-self._felt).tolist()  # on the world
        self._wrench.publish(wrench)
        if self._pose.get_subscription_count():
            self._pose.publish(pose_message(franka.forward(world.joints)[7], header))
        summary.header, summary.o_f_ext_hat_k = header, wrench
        summary.robot_mode = summary.ROBOT_MODE_MOVE if self.controlled else summary.ROBOT_MODE_IDLE
        if self.hardware.last_error:
            setattr(summary.last_motion_errors, self.hardware.last_error, True)
        self._robot_state.publish(summary)
