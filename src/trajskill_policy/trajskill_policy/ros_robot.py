"""A `Robot` behind franka_ros2's topics and actions."""

import time
from typing import Any

import numpy as np
from franka_msgs.action import Grasp, Move
from franka_msgs.msg import GraspEpsilon
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, JointState
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from trajskill_core import franka, names
from trajskill_core.arrays import Array
from trajskill_core.camera import Camera, Frame
from trajskill_core.errors import InputError, UnavailableError
from trajskill_core.robot import EMPTY_WIDTH, Observation
from trajskill_core.ros.messages import colour_image, depth_image, seconds, transform_of
from trajskill_core.ros.node import LATCHED, Recent, wait_for
from trajskill_core.trajectory import Trajectory

_STALE = 1.0
_GRIPPER_DEADLINE = 3.0
_LEAST_INTERVAL = 0.06


class RosRobot:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._colour, self._depth = Recent(node, Image, names.COLOUR), Recent(node, Image, names.DEPTH)
        self._info = Recent(node, CameraInfo, names.CAMERA_INFO, keep=1)
        self._arm = Recent(node, JointState, names.ARM_STATE, keep=200)
        self._fingers = Recent(node, JointState, names.GRIPPER_STATE, keep=1)
        self._transforms: dict[str, Any] = {}
        node.create_subscription(TFMessage, "/tf_static", self._on_transforms, LATCHED)
        self._command = node.create_publisher(JointTrajectory, names.ARM_COMMAND, 1)
        self._grasp, self._move = ActionClient(node, Grasp, names.GRASP), ActionClient(node, Move, names.MOVE)
        self._last_frame, self._closed = -np.inf, False
        self._gripped_at = self._gripper_done = -np.inf

    def _on_transforms(self, message: TFMessage) -> None:
        self._transforms |= {transform.child_frame_id: transform for transform in message.transforms}

    def is_simulated(self) -> bool:
        publishers = self._node.get_publishers_info_by_topic(self._arm.topic)
        listeners = self._node.get_subscriptions_info_by_topic(self._command.topic_name)
        return {end.node_name for end in (*publishers, *listeners)} == {names.SIMULATOR}

    def begin(self) -> None:
        """Wait for everything that a goal needs, and forget the goal before."""
        started = time.monotonic()
        for topic in (self._colour, self._depth, self._info, self._arm, self._fingers):
            topic.newer(started, seconds=2)
        for client, name in ((self._grasp, names.GRASP), (self._move, names.MOVE)):
            wait_for(client.server_is_ready, 2, f"Nothing serves {name}. Start the gripper's driver.")
        wait_for(self._command.get_subscription_count, 2, f"No controller listens on {names.ARM_COMMAND}. Start it.")
        self._last_frame = self._gripped_at = self._gripper_done = -np.inf
        self._closed = self._width() < franka.MAX_WIDTH - EMPTY_WIDTH

    def _width(self) -> float:
        return float(sum(self._fingers.newer(time.monotonic() - _STALE, seconds=0).position))

    def _next_pair(self) -> tuple[Image, Image] | None:
        depths = {seconds(depth.header.stamp): depth for depth in self._depth.messages}
        for colour in reversed(self._colour.messages):
            stamp = seconds(colour.header.stamp)
            if stamp in depths and stamp >= self._last_frame + _LEAST_INTERVAL:
                return colour, depths[stamp]
        return None

    def _camera(self) -> Camera:
        info = self._info.messages[-1]
        pose, frame = np.eye(4), info.header.frame_id
        for _ in self._transforms:
            if frame not in (franka.BASE_FRAME, "base") and frame in self._transforms:
                pose, frame = transform_of(self._transforms[frame]) @ pose, self._transforms[frame].header.frame_id
        if frame not in (franka.BASE_FRAME, "base"):
            raise InputError(
                f"/tf_static does not link {info.header.frame_id} to {franka.BASE_FRAME}. Publish the calibration."
            )
        return Camera((info.width, info.height), np.array(info.k)[[0, 4, 2, 5]], pose)

    def observe(self) -> Observation:
        colour, depth = wait_for(self._next_pair, _STALE, self._colour.silence)
        self._last_frame = stamp = seconds(colour.header.stamp)
        self._arm.newer(time.monotonic() - _STALE, seconds=0)
        arm = min(self._arm.messages, key=lambda message: abs(seconds(message.header.stamp) - stamp))
        joints = np.array([arm.position[arm.name.index(name)] for name in franka.JOINT_NAMES])
        if self._gripper_done == np.inf and stamp - self._gripped_at > _GRIPPER_DEADLINE:
            raise UnavailableError(f"The gripper did not finish within {_GRIPPER_DEADLINE:.0f} s. Restart its driver.")
        frame = Frame(colour_image(colour), depth_image(depth), self._camera())
        return Observation(stamp, frame, joints, self._width(), self._closed, self._gripper_done > stamp)

    def now(self) -> float:
        return self._node.get_clock().now().nanoseconds * 1e-9

    def follow(self, trajectory: Trajectory) -> None:
        """Unstamped, so the controller starts it on arrival; it supplies the first point from its own reference."""

        def point(at: float, position: Array, velocity: Array) -> JointTrajectoryPoint:
            due = Duration(seconds=at).to_msg()
            return JointTrajectoryPoint(positions=position.tolist(), velocities=velocity.tolist(), time_from_start=due)

        points = list(map(point, trajectory.time[1:], trajectory.position[1:], trajectory.velocity[1:]))
        self._command.publish(JointTrajectory(joint_names=franka.JOINT_NAMES, points=points))

    def grip(self, close: bool) -> None:
        self._closed, self._gripped_at, self._gripper_done = close, self.now(), np.inf
        # The object's width is unknown, so any is accepted; the policy judges the hold from the measured width.
        anything = GraspEpsilon(inner=franka.MAX_WIDTH, outer=franka.MAX_WIDTH)
        if close:
            sent = self._grasp.send_goal_async(Grasp.Goal(width=0.0, epsilon=anything, speed=0.1, force=30.0))
        else:
            sent = self._move.send_goal_async(Move.Goal(width=franka.MAX_WIDTH, speed=0.1))
        sent.add_done_callback(lambda goal: goal.result().get_result_async().add_done_callback(self._on_gripped))

    def _on_gripped(self, _result: Any) -> None:
        self._gripper_done = self.now()
