"""`trajskill doctor`: is this cell ready? It only listens, and each failure comes with its fix."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from franka_msgs.msg import FrankaRobotState
from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from sensor_msgs.msg import JointState

from trajskill_bringup.calibrating import handeye
from trajskill_core import names
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.cell import Cell
from trajskill_core.checkpoint import Checkpoint
from trajskill_core.errors import InputError, TrajSkillError
from trajskill_core.files import write_png
from trajskill_core.ros.camera import Rgbd
from trajskill_core.ros.client import call_service
from trajskill_core.ros.messages import colour_image, joints_of, seconds
from trajskill_core.ros.topics import POLL, Recent
from trajskill_policy.permission import check_weights
from trajskill_policy.ros_arm import check_mode
from trajskill_policy.ros_gripper import RosGripper
from trajskill_policy.safety import Gate, Limits

_DISCOVERY, _LISTENING = 3.0, 2.0
_NO_DRIVER = (
    "Is the driver running, with this ROS_DOMAIN_ID, `namespace` and `peers`? If it exits: unlock the arm and activate "
    "FCI in Desk, check its address and the firewall, and match libfranka to the arm's system version."
)


class _Doubt(TrajSkillError):
    """Worth knowing, but no bar to running."""


@dataclass(frozen=True)
class Finding:
    verdict: str  # ok, warn or FAIL
    subject: str
    text: str


class Doctor:
    """With a `picture`, it draws the gripper on the camera's image there."""

    def __init__(self, node: Node, cell: Cell, checkpoint: Path, picture: Path | None = None) -> None:
        self._node, self._cell, self._checkpoint, self._picture = node, cell, checkpoint, picture
        self._camera, self._gripper = Rgbd(node, cell), RosGripper(node, cell)
        self._arm = Recent(node, JointState, cell.arm_state_topic, keep=100)
        self._robot = Recent(node, FrankaRobotState, f"{cell.broadcaster}/robot_state", keep=1)
        self._uptake = Recent(node, JointTrajectoryControllerState, f"{cell.arm_controller}/controller_state", keep=1)
        self._parameters = node.create_client(GetParameters, f"{cell.arm_controller}/get_parameters")
        self._heard: dict[Recent, list[tuple[float, float]]] = {}

    def examine(self) -> Iterator[Finding]:
        self._listen()
        checks: dict[str, Callable[[], str]] = {
            "weights": self._weights,
            "GPU": self._gpu,
            "colour": lambda: self._stream(
                self._camera.colour, self._cell.camera_timeout, "Start the camera's driver."
            ),
            "depth": lambda: self._stream(
                self._camera.depth, self._cell.camera_timeout, "Set align_depth.enable:=true."
            ),
            "arm state": self._arm_state,
            "arm mode": self._mode,
            "controller": self._controller,
            "gripper": self._hand,
            "clocks": self._clocks,
            "TF": self._calibration,
            "camera fit": self._fit,
        }
        for subject, check in checks.items():
            try:
                yield Finding("ok", subject, check())
            except TrajSkillError as error:
                yield Finding("warn" if isinstance(error, _Doubt) else "FAIL", subject, str(error))

    def _listen(self) -> None:
        streams, started = (self._arm, self._camera.colour, self._camera.depth), time.monotonic()
        while not all(stream.received for stream in streams) and time.monotonic() - started < _DISCOVERY:
            time.sleep(0.05)
        self._heard, until = {stream: [] for stream in streams}, time.monotonic() + _LISTENING
        while time.monotonic() < until:
            for stream, heard in self._heard.items():
                heard += [(arrival, seconds(message.header.stamp)) for arrival, message in stream.take()]
            time.sleep(POLL)

    def _is_simulator(self) -> bool:
        return {end.node_name for end in self._node.get_publishers_info_by_topic(self._arm.topic)} == {names.SIMULATOR}

    def _weights(self) -> str:
        files = [Checkpoint.open(self._checkpoint, name) for name in ("generator", "policy")]
        check_weights([one.card for one in files], self._cell, real=not self._is_simulator())
        return f"{', '.join(one.identity for one in files)}, trained on {files[1].card['data']} data"

    def _gpu(self) -> str:
        import torch

        if not torch.cuda.is_available():
            raise _Doubt(
                f"None that torch {torch.__version__} can use. The shipped preset needs none; a larger one does."
            )
        try:
            torch.ones(1, device="cuda").add(1).item()
        except RuntimeError as error:
            raise InputError(f"torch cannot run on this GPU ({error}). Install a build for a newer CUDA.") from error
        return f"{torch.cuda.get_device_name()}, {torch.cuda.mem_get_info()[0] / 2**30:.1f} GiB free"

    def _stream(self, stream: Recent, timeout: float, fix: str) -> str:
        senders, heard = self._node.get_publishers_info_by_topic(stream.topic), self._heard[stream]
        if not senders:
            alike = [name for name, _ in self._node.get_topic_names_and_types() if self._node.count_publishers(name)]
            alike = [name for name in alike if name.rpartition("/")[2] == stream.topic.rpartition("/")[2]]
            raise InputError(f"Nothing publishes {stream.topic} (alike: {', '.join(alike) or 'none'}). {fix}")
        qos = senders[0].qos_profile.reliability.name.lower()
        if len(heard) < 2:
            raise InputError(f"{stream.topic} ({qos}) is silent. After a reflex, run `trajskill recover`. {fix}")
        gap = np.diff([arrival for arrival, _ in heard]).max()
        found = f"{len(heard) / _LISTENING:.0f} Hz, {qos}, longest gap {1000 * gap:.0f} ms"
        if gap > timeout:
            raise InputError(
                f"{found}, which would stop the arm. Raise the rate, unload the machine or its link, and for images "
                "raise net.core.rmem_max and rmem_default."
            )
        return found

    def _joints(self) -> Any:
        return joints_of(self._arm.next(0.5), self._cell.joints)

    def _arm_state(self) -> str:
        found = self._stream(self._arm, self._cell.state_timeout, _NO_DRIVER)
        Gate(self._joints(), Limits(self._cell))  # refuses an arm at a joint's end
        return found

    def _mode(self) -> str:
        if not self._cell.has_broadcaster:
            raise _Doubt("Without a broadcaster there is no force limit but the arm's own reflex.")
        check_mode((state := self._robot.next(0.5)).robot_mode)
        if (rate := state.control_command_success_rate) < 0.99:
            raise InputError(f"Only {rate:.0%} of commands reach the arm in time. Give the driver a real-time machine.")
        return f"ready, and {rate:.0%} of commands arrive in time"

    def _controller(self) -> str:
        name, joint = self._cell.arm_controller, self._cell.mode == "joint"
        topic = self._node.resolve_topic_name(f"{name}/joint_trajectory" if joint else names.TARGET_POSE)
        if not self._node.count_subscribers(topic):
            raise InputError(f"No controller listens on {topic}. Launch driver.launch.py, or set `controller`.")
        if self._node.count_publishers(topic) > 1:
            raise InputError(f"Several nodes command {topic}. Stop all but the policy node.")
        if joint and not self._uptake.received:
            raise InputError(f"{name} is not active. Run `trajskill recover`.")
        if joint and not self._is_simulator():
            asked = ["interpolate_from_desired_state", "command_interfaces"]
            smooth, interfaces = call_service(self._parameters, name, names=asked).values or [ParameterValue()] * 2
            if not smooth.bool_value:
                raise InputError(f"{name} lacks interpolate_from_desired_state: true. Use our config/controllers.yaml.")
            if list(interfaces.string_array_value) != ["effort"]:
                raise _Doubt(f"{name} is not on the effort interface, so a real arm will trip on discontinuities.")
        return f"{name} listens on {topic}"

    def _hand(self) -> str:
        self._gripper.begin()
        return f"{1000 * self._gripper.width:.0f} mm open"

    def _clocks(self) -> str:
        if not (self._heard[self._arm] and self._heard[self._camera.colour]):
            raise _Doubt("Not checked: it needs the arm's state and the camera.")
        system = time.time() - time.monotonic()
        arm, camera = (np.median(np.diff(self._heard[stream])) - system for stream in (self._arm, self._camera.colour))
        if abs(arm - camera) > self._cell.camera_timeout / 2:
            raise InputError(
                f"Against this machine's clock, the arm's stamps are {arm:+.2f} s and the camera's {camera:+.2f} s. "
                "Run chrony on both machines, with one as the other's server."
            )
        return f"pictures arrive {1000 * (arm - camera):.0f} ms behind the arm's state"

    def _calibration(self) -> str:
        camera, lens = self._camera.begin(), self._camera.lens()
        if self._picture:
            image = colour_image(self._camera.colour.next())
            write_png(self._picture, handeye.draw_hand(image, self._joints(), camera.base_from_camera, lens))
        corners = np.array([[0.1, 0.1], [0.9, 0.9], [0.1, 0.9], [0.9, 0.1]])[:, None] * camera.size
        bend = np.abs(cv2.undistortPoints(corners, lens.matrix, lens.distortion, P=lens.matrix) - corners).max()
        if bend > 0.01 * camera.size[0]:
            raise InputError(f"The lens bends the picture by {bend:.0f} px. Use image_proc's rectified topics.")
        return f"the camera is at {camera.position.round(3).tolist()} in {self._cell.base}"

    def _fit(self) -> str:
        from trajskill_policy.model import Policy

        try:
            camera = self._camera.begin()
        except TrajSkillError as error:
            raise _Doubt("Not checked: it needs the camera and its pose.") from error
        Policy(self._checkpoint).check_camera(camera.resized(MODEL_SIZE))
        return "the weights were trained for this lens and pose"
