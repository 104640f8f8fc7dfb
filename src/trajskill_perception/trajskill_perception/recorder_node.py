"""The recorder node: serves `record_demo`, writing the camera's topics to a rosbag2 MCAP."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path

from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from trajskill_interfaces.action import RecordDemo

from trajskill_core import names
from trajskill_core.errors import InputError, UnavailableError
from trajskill_core.ros.node import Job, StageNode

_SILENCE = 3.0
_BEST_EFFORT = QoSProfile(depth=30, reliability=ReliabilityPolicy.BEST_EFFORT)  # matches every publisher

Arrival = tuple[str, int, bytes]
"""Topic, nanoseconds when received, and the serialised message."""


class RecorderNode(StageNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        self._arrivals: queue.SimpleQueue[Arrival] | None = None
        self._stop, self._typestore = threading.Event(), get_typestore(Stores.ROS2_JAZZY)
        self._types: dict[str, str] = {}
        for name, default, kind in (
            ("colour_topic", names.COLOUR, Image),
            ("depth_topic", names.DEPTH, Image),
            ("camera_info_topic", names.CAMERA_INFO, CameraInfo),
        ):
            topic = self.resolve_topic_name(self.parameter(name, default, f"The {kind.__name__} topic to record"))
            self._types[topic] = f"sensor_msgs/msg/{kind.__name__}"
            self.create_subscription(kind, topic, partial(self._on_message, topic), _BEST_EFFORT, raw=True)
        self._colour = next(iter(self._types))
        self.create_service(Trigger, "stop_recording", self._on_stop)
        self.serve(RecordDemo, "record_demo", self._record)

    def _on_message(self, topic: str, raw: bytes) -> None:
        if arrivals := self._arrivals:
            arrivals.put((topic, self.get_clock().now().nanoseconds, raw))

    def _on_stop(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stop.set()
        response.success = self._arrivals is not None
        return response

    def _listen(self, job: Job) -> Iterator[Arrival]:
        """Messages from the first colour image until the goal's duration is up or the recording is stopped."""
        self._stop.clear()
        self._arrivals = arrivals = queue.SimpleQueue[Arrival]()
        heard, first = time.monotonic(), None
        while not (self._stop.is_set() and first is not None and arrivals.empty()):
            if self.stopping.is_set() and first is not None:
                return
            job.progress(job.result.seconds / job.goal.duration if job.goal.duration else 0)
            if time.monotonic() - heard > _SILENCE:
                raise UnavailableError(f"No image on {self._colour}. Check the camera driver, or the simulator node.")
            with suppress(queue.Empty):
                topic, stamp, raw = arrivals.get(timeout=0.05)
                if topic == self._colour:
                    heard, first = time.monotonic(), stamp if first is None else first
                    job.result.seconds = (stamp - first) * 1e-9
                    job.result.frames = job.feedback.frames = job.result.frames + 1
                if first is not None:
                    yield topic, stamp, raw
                if 0 < job.goal.duration <= job.result.seconds:
                    return

    def _record(self, job: Job) -> None:
        """However it ends, the bag is closed and readable; if no image ever comes, none is made."""
        bag = Path(job.goal.bag)
        if bag.exists():
            raise InputError(f"{bag.absolute()} exists, and a recording is never overwritten. Choose another name.")
        writer = Writer(bag, version=9, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        try:
            arrivals = self._listen(job)
            first = next(arrivals)
            writer.open()
            with closing(writer):  # its own context manager leaves no metadata after an exception
                connections = {
                    topic: writer.add_connection(topic, kind, typestore=self._typestore)
                    for topic, kind in self._types.items()
                }
                for topic, stamp, raw in chain([first], arrivals):
                    writer.write(connections[topic], stamp, raw)
        finally:
            self._arrivals = None


main = RecorderNode.main
