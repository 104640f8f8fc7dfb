"""realsense2_camera's topics."""

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from trajskill_core import names
from trajskill_core.camera import Camera, Frame
from trajskill_core.cell import Cell
from trajskill_core.ros.messages import image_message, transform_message
from trajskill_core.ros.topics import LATCHED


class CameraDriver:
    def __init__(self, node: Node, cell: Cell) -> None:
        self._base, self.frozen, self.silent = cell.base, False, False
        self._colour = node.create_publisher(Image, cell.colour_topic, 2)
        self._depth = node.create_publisher(Image, cell.depth_topic, 2)
        self._info = node.create_publisher(CameraInfo, cell.camera_info_topic, 2)
        self._static = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._rng = np.random.default_rng(0)
        self._last: Frame | None = None

    def publish_pose(self, camera: Camera) -> None:
        link = transform_message(camera.base_from_camera, Header(frame_id=self._base), names.OPTICAL_FRAME)
        self._static.publish(TFMessage(transforms=[link]))

    def publish(self, frame: Frame, header: Header) -> None:
        """While frozen, the last picture goes out again under new stamps."""
        if self.silent:
            return
        if self.frozen and self._last:
            frame = self._last
        else:  # no two of a sensor's pictures are the same
            frame.colour[0, :32, 0] ^= self._rng.integers(2, size=32, dtype=np.uint8)
        self._last, header.frame_id = frame, names.OPTICAL_FRAME
        (fx, fy, cx, cy), (width, height) = frame.camera.intrinsics, frame.camera.size
        matrix = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]])
        lens = {"distortion_model": "plumb_bob", "d": [0.0] * 5, "k": matrix[:, :3].ravel(), "p": matrix.ravel()}
        self._info.publish(CameraInfo(header=header, width=width, height=height, r=np.eye(3).ravel(), **lens))
        self._depth.publish(image_message(frame.depth_mm, header))
        self._colour.publish(image_message(frame.colour, header))
