"""The cell's RGB-D camera, behind its driver's topics."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from trajskill_core.arrays import Array
from trajskill_core.calibration import ROOT_LINK, Calibration, Lens, Links
from trajskill_core.camera import Camera, Frame
from trajskill_core.cell import Cell
from trajskill_core.errors import InputError
from trajskill_core.ros.messages import colour_image, depth_image, seconds, transform_message, transform_of
from trajskill_core.ros.topics import LATCHED, Recent, wait_for

_LEAST_INTERVAL = 0.06
_TOGETHER = 0.025


class Rgbd:
    def __init__(self, node: Node, cell: Cell) -> None:
        self.colour, self.depth = Recent(node, Image, cell.colour_topic), Recent(node, Image, cell.depth_topic)
        self.info = Recent(node, CameraInfo, cell.camera_info_topic, keep=1)
        self._static = Recent(node, TFMessage, "/tf_static", keep=1, qos=LATCHED)
        self._links = Links()
        self._bases = cell.base, ROOT_LINK
        self.calibration = Calibration.load(Path(cell.calibration)) if cell.calibration else Calibration()
        self._stamp, self._pixels = -np.inf, b""
        self._camera: Camera | None = None
        self.arrival = 0.0  # of the picture last given, on the monotonic clock

    def lens(self, since: float | None = None) -> Lens:
        """The calibration file's if it has one, or else the one that the driver sends next, or has sent `since`."""
        info = self.info.newer(self.info.received if since is None else since)
        lens = self.calibration.lens or Lens(
            (info.width, info.height), np.array(info.k)[[0, 4, 2, 5]], np.array(info.d)
        )
        if not lens.intrinsics[:2].all():
            raise InputError(f"{self.info.topic} has no focal length. Give `trajskill calibrate` the camera's file.")
        if lens.size not in (None, (info.width, info.height)):
            raise InputError(f"The calibration is for {lens.size} pixels, not {info.width, info.height}. Redo it.")
        return Lens((info.width, info.height), lens.intrinsics, lens.distortion)

    def _tree(self) -> Links:
        for _, message in self._static.take():
            self._links.update(
                {one.child_frame_id: (one.header.frame_id, transform_of(one)) for one in message.transforms}
            )
        return self._links

    def pose(self) -> Array:
        return self._tree().base_from(self.info.messages[-1].header.frame_id, self._bases[0], self.calibration)

    def calibration_link(self) -> TFMessage | None:
        """The calibration for TF, attached to the root of the driver's own frames, as a frame has one parent."""
        if self.calibration.base_from_camera is None or not (infos := self.info.messages):
            return None
        root, root_from_camera = self._tree().climb(infos[-1].header.frame_id, self._bases)
        if root in self._bases:
            return None
        link = self.pose() @ np.linalg.inv(root_from_camera)
        return TFMessage(transforms=[transform_message(link, Header(frame_id=self._bases[0]), root)])

    def begin(self, meanwhile: Callable[[], None] = lambda: None) -> Camera:
        """Wait for the streams, and forget their pictures so far. `meanwhile` may do its own waiting first."""
        last = self.colour.received, self.info.received, self.depth.received
        meanwhile()
        colour, lens, depth = self.colour.newer(last[0]), self.lens(last[1]), self.depth.newer(last[2])
        if not (colour.width, colour.height) == (depth.width, depth.height) == lens.size:
            raise InputError(f"{self.depth.topic} is not aligned to {self.colour.topic}: set align_depth.enable:=true.")
        self._camera = Camera((colour.width, colour.height), lens.intrinsics, self.pose())
        self._stamp, self._pixels = -np.inf, b""
        return self._camera

    def fresh(self) -> tuple[float, Frame] | None:
        """The newest pair and its stamp, at most about 15 a second. A sensor has noise: the same pixels are not new."""
        assert self._camera, "begin comes first"
        depths = self.depth.messages
        for arrival, colour in reversed(self.colour.arrivals):
            stamp = seconds(colour.header.stamp)
            for depth in depths:
                if abs(seconds(depth.header.stamp) - stamp) < _TOGETHER:
                    if abs(stamp - self._stamp) < _LEAST_INTERVAL or colour.data.tobytes() == self._pixels:
                        return None
                    self._stamp, self._pixels, self.arrival = stamp, colour.data.tobytes(), arrival
                    return stamp, Frame(colour_image(colour), depth_image(depth), self._camera)
        return None

    def glance(self) -> Frame | None:
        """`fresh` for a goal that may not need the camera: what is wrong with it is left for one that does."""
        with suppress(InputError):
            return fresh[1] if self._camera and (fresh := self.fresh()) else None
        return None

    @property
    def frozen(self) -> str:
        return (
            f"The camera gives no new picture with depth on {self.colour.topic}. "
            "Check its cable and its driver, and that colour and depth are synchronised."
        )

    def next(self, within: float = 2.0) -> tuple[float, Frame]:
        return wait_for(self.fresh, within, self.frozen)
