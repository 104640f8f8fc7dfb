"""The topics and actions of franka_ros2 and of a RealSense driver, served from the simulated kitchen."""

from collections.abc import Callable
from typing import Any

import numpy as np
from franka_msgs.action import Grasp, Move
from rclpy.action import ActionServer
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory

from trajskill_core import franka, names
from trajskill_core.camera import Frame
from trajskill_core.ros.messages import image_message, seconds, transform_message
from trajskill_core.ros.node import LATCHED
from trajskill_sim.kitchen import Kitchen

_LINKS = [f"{franka.ROBOT}_link{index}" for index in range(8)] + [f"{franka.ROBOT}_hand_tcp"]


class Driver:
    """Runs on the node's executor thread. `kitchen` gives the present scene, which a reset replaces."""

    def __init__(self, node: Node, kitchen: Callable[[], Kitchen]) -> None:
        self._node, self._kitchen = node, kitchen
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._arm = node.create_publisher(JointState, names.ARM_STATE, 1)
        self._fingers = node.create_publisher(JointState, names.GRIPPER_STATE, 1)
        self._merged = node.create_publisher(JointState, "joint_states", 1)
        self._colour, self._depth = (node.create_publisher(Image, topic, 2) for topic in (names.COLOUR, names.DEPTH))
        self._info = node.create_publisher(CameraInfo, names.CAMERA_INFO, 2)
        self._tf = node.create_publisher(TFMessage, "/tf", 10)
        self._tf_static = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        node.create_subscription(JointTrajectory, names.ARM_COMMAND, self._on_trajectory, 1)
        self._waiting: list[Future] = []
        for action, name, execute in ((Grasp, names.GRASP, self._grasp), (Move, names.MOVE, self._move)):
            ActionServer(node, action, name, execute, callback_group=ReentrantCallbackGroup(), result_timeout=30)

    def _header(self, frame: str = "") -> Header:
        return Header(stamp=Time(seconds=self._kitchen().time).to_msg(), frame_id=frame)

    def publish_calibration(self) -> None:
        pose, header = self._kitchen().scene.camera.base_from_camera, self._header(franka.BASE_FRAME)
        self._tf_static.publish(TFMessage(transforms=[transform_message(pose, header, names.OPTICAL_FRAME)]))

    def publish_state(self) -> None:
        kitchen, header = self._kitchen(), self._header()
        self._clock.publish(Clock(clock=header.stamp))
        motion = {"position": kitchen.joints.tolist(), "velocity": kitchen.data.qvel[:7].tolist()}
        self._arm.publish(JointState(header=header, name=franka.JOINT_NAMES, **motion))
        while self._waiting and kitchen.gripper_busy_until < np.inf:
            self._waiting.pop().set_result(None)

    def publish_frame(self, frame: Frame) -> None:
        """The camera, and the topics that the real driver publishes at about its rate."""
        kitchen, optical = self._kitchen(), self._header(names.OPTICAL_FRAME)
        fingers, every_name = [kitchen.width / 2] * 2, franka.JOINT_NAMES + franka.FINGER_NAMES
        self._fingers.publish(JointState(header=self._header(), name=franka.FINGER_NAMES, position=fingers))
        self._merged.publish(JointState(header=self._header(), name=every_name, position=[*kitchen.joints, *fingers]))
        (fx, fy, cx, cy), (width, height) = frame.camera.intrinsics, frame.camera.size
        matrix = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]])
        lens = {"distortion_model": "plumb_bob", "d": [0.0] * 5, "k": matrix[:, :3].ravel(), "p": matrix.ravel()}
        self._info.publish(CameraInfo(header=optical, width=width, height=height, r=np.eye(3).ravel(), **lens))
        self._depth.publish(image_message(frame.depth_mm, optical))
        self._colour.publish(image_message(frame.colour, optical))
        if self._tf.get_subscription_count():
            poses = franka.forward(kitchen.joints)
            local = [poses[0], *np.linalg.solve(poses[:-1], poses[1:])]
            links = zip(local, map(self._header, _LINKS), _LINKS[1:], strict=False)
            self._tf.publish(TFMessage(transforms=[transform_message(*link) for link in links]))

    def _on_trajectory(self, message: JointTrajectory) -> None:
        """Like the real controller, this only logs what it rejects."""
        time = np.array([seconds(point.time_from_start) for point in message.points])
        complete = all(len(point.positions) == len(point.velocities) == 7 for point in message.points)
        if not (
            len(time) and complete and sorted(message.joint_names) == franka.JOINT_NAMES and all(np.diff(time) > 0)
        ):
            self._node.get_logger().error("Trajectory rejected: give all 7 joints, with velocities and rising times.")
        elif any(message.points[-1].velocities):
            self._node.get_logger().error("Trajectory rejected: it must end at rest.")
        else:
            order = np.argsort(message.joint_names)
            motion = np.array([(point.positions, point.velocities) for point in message.points])[..., order]
            self._kitchen().follow(time, motion[:, 0], motion[:, 1])

    async def _drive(self, goal: Any) -> float:
        """Move the fingers, and give their width once they have stopped."""
        self._kitchen().move_fingers(float(np.clip(goal.width, 0, franka.MAX_WIDTH)), max(goal.speed, 0.001))
        stopped = Future(executor=self._node.executor)
        self._waiting.append(stopped)
        await stopped
        return self._kitchen().width

    async def _grasp(self, handle: Any) -> Grasp.Result:
        goal = handle.request
        held = -goal.epsilon.inner < await self._drive(goal) - goal.width < goal.epsilon.outer
        (handle.succeed if held else handle.abort)()
        return Grasp.Result(success=held)

    async def _move(self, handle: Any) -> Move.Result:
        await self._drive(handle.request)
        handle.succeed()
        return Move.Result(success=True)
