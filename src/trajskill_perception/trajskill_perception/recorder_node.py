"""The recorder node: serves `record_demo`, writing a camera's topics to a rosbag2 MCAP and tracking meanwhile."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs import msg
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from trajskill_interfaces.action import RecordDemo

from trajskill_core import names
from trajskill_core.arrays import Array
from trajskill_core.errors import InputError, UnavailableError
from trajskill_core.ros.job import Job
from trajskill_core.ros.messages import image_message
from trajskill_core.ros.node import StageNode
from trajskill_core.ros.topics import wait_for
from trajskill_perception.bag_writer import TYPESTORE, new_bag
from trajskill_perception.images import IMAGE_TYPES, CameraClock
from trajskill_perception.live import LiveTracker, warm_up
from trajskill_perception.recorded import keep_recorded
from trajskill_perception.topics import OVERLAY_TOPIC, info_topic, only_camera

_SILENCE = 3.0
_INFO = "sensor_msgs/msg/CameraInfo"

Arrival = tuple[str, int, bytes]
"""Topic, nanoseconds when received, and the serialised message."""


class RecorderNode(StageNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        self._colour = self.parameter("colour_topic", names.COLOUR, "The Image or CompressedImage topic to record")
        self._depth = self.parameter("depth_topic", names.DEPTH, "Its aligned depth, recorded if present")
        self._info = self.parameter("camera_info_topic", "", "Its CameraInfo; empty is the colour topic's sibling")
        self._warm = self.parameter("warm_tracker", True, "Load the tracker's backbone now, not while recording")
        self._arrivals: queue.SimpleQueue[Arrival] | None = None
        self._stop = threading.Event()
        self._subscribed: set[tuple[str, str, bool]] = set()
        self._wanted: set[tuple[str, str, bool]] = set()
        self._overlay = self.create_publisher(msg.Image, OVERLAY_TOPIC, 1)
        self.create_service(Trigger, "stop_recording", self._on_stop)

    def configure(self) -> None:
        if self._warm:
            warm_up()
        self.serve(RecordDemo, "record_demo", self._record)

    def _on_message(self, key: tuple[str, str, bool], raw: bytes) -> None:
        if (arrivals := self._arrivals) and key in self._wanted:
            arrivals.put((key[0], self.get_clock().now().nanoseconds, raw))

    def _on_stop(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stop.set()
        response.success = self._arrivals is not None
        return response

    def _resolved(self, topic: str) -> str:
        try:
            return self.resolve_topic_name(expand_topic_name(topic, self.get_name(), self.get_namespace()))
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is not a topic's name. Choose one from `ros2 topic list`.") from error

    def _cameras(self) -> list[str]:
        """The colour image topics that something publishes."""
        return sorted(
            topic
            for topic, kinds in self.get_topic_names_and_types()
            if set(kinds) & set(IMAGE_TYPES) and self.count_publishers(topic)
            if "depth" not in topic.lower() and not topic.endswith(OVERLAY_TOPIC)
        )

    def _find_camera(self, asked: str) -> str:
        topic = self._resolved(asked or self._colour)

        def published() -> bool:
            return any(one.topic_type in IMAGE_TYPES for one in self.get_publishers_info_by_topic(topic))

        with suppress(UnavailableError):
            wait_for(published, _SILENCE, "")
            return topic
        cameras = self._cameras()
        if not asked and self._colour == names.COLOUR and (only := only_camera(cameras)):
            return only
        fix = f"Choose with --topic from: {', '.join(cameras)}" if cameras else "Start the camera, or use --source"
        raise UnavailableError(f"Nothing publishes images on {topic}. {fix}.")

    def _subscribe(self, colour: str) -> dict[str, str]:
        """Gives each topic's type. A reliable publisher is heard reliably, since large frames are easily lost."""
        own = colour.removesuffix("/compressed") == self._resolved(self._colour).removesuffix("/compressed")
        kinds = {self._resolved((own and self._info) or info_topic(colour)): (_INFO,), colour: IMAGE_TYPES}
        kinds |= {self._resolved(self._depth): IMAGE_TYPES} if own and self._depth else {}
        self._wanted = set()
        for topic, allowed in kinds.items():
            publishers = [one for one in self.get_publishers_info_by_topic(topic) if one.topic_type in allowed]
            kind = publishers[0].topic_type if publishers else allowed[0]
            reliable = {one.qos_profile.reliability for one in publishers} == {ReliabilityPolicy.RELIABLE}
            self._wanted.add(key := (topic, kind, reliable))
            if key not in self._subscribed:  # and kept, since destroying one races with the executor
                self._subscribed.add(key)
                policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
                qos, message = QoSProfile(depth=60, reliability=policy), getattr(msg, kind.rpartition("/")[2])
                self.create_subscription(message, topic, partial(self._on_message, key), qos, raw=True)
        return {topic: kind for topic, kind, _ in self._wanted}

    def _listen(self, job: Job, arrivals: queue.SimpleQueue[Arrival], colour: str) -> Iterator[Arrival]:
        """Messages from the first colour image until the recording is stopped, or its camera leaves."""
        heard, begun = time.monotonic(), False
        while not (begun and (self.stopping.is_set() or (self._stop.is_set() and arrivals.empty()))):
            job.progress(job.result.seconds / job.goal.duration if job.goal.duration else 0)
            if self._stop.is_set() and begun:
                self._arrivals = None
            try:
                arrival = arrivals.get(timeout=0.02)
            except queue.Empty:
                if begun and not self.count_publishers(colour):
                    return
            else:
                if arrival[0] == colour:
                    heard, begun = time.monotonic(), True
                if begun:
                    yield arrival
            if time.monotonic() - heard > _SILENCE and arrivals.empty():
                kept = f" What came before is in {job.goal.bag}." * begun
                raise UnavailableError(f"No image on {colour}. Check the camera driver, or the simulator node.{kept}")

    def _show(self, overlay: Array) -> None:
        self._overlay.publish(image_message(overlay, Header(stamp=self.get_clock().now().to_msg())))

    def _record(self, job: Job) -> None:
        """However it ends, the bag is closed and readable; if no image ever comes, none is made."""
        bag, result, self._stop = Path(job.goal.bag), job.result, threading.Event()
        if bag.exists():
            raise InputError(f"{bag.absolute()} exists, and a recording is never overwritten. Choose another name.")
        result.topic = colour = self._find_camera(job.goal.topic)
        with ExitStack() as stack:
            stack.callback(setattr, self, "_arrivals", None)
            self._arrivals = waiting = queue.SimpleQueue[Arrival]()
            types, clock, times, tracker = self._subscribe(colour), CameraClock(), [], None
            first = next(arrivals := self._listen(job, waiting, colour))
            if job.goal.track:
                tracker = LiveTracker(str(bag), lambda: self._overlay.get_subscription_count() > 0, self._show)
                stack.callback(tracker.abandon)
            with new_bag(bag, types, job.goal.instruction, first[1]) as write:
                for topic, received, raw in chain([first], arrivals):
                    write(topic, received, raw)
                    if topic == colour:
                        message = TYPESTORE.deserialize_cdr(raw, types[colour])
                        times.append(clock(message, received))
                        result.seconds, result.frames, job.feedback.frames = times[-1], len(times), len(times)
                        if tracker:
                            tracker.add(times[-1], message)
                        if 0 < job.goal.duration <= times[-1]:
                            break
            self._arrivals = None
            if len(intervals := np.diff(times)):
                gaps = intervals[intervals > 1.5 * np.median(intervals)]
                result.gaps, result.longest_gap = len(gaps), float(gaps.max(initial=0))
            try:
                if tracker:
                    keep_recorded(tracker.finish(), bag)
            except InputError as refusal:
                result.refusal = str(refusal)


main = RecorderNode.main
