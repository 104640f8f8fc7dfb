"""The capture node: publishes a webcam or a video file, for users with no camera driver."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
from rclpy.duration import Duration
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.ros.messages import image_message
from trajskill_core.ros.node import StageNode
from trajskill_perception.clip import fit_size, shrink
from trajskill_perception.demos import open_demo
from trajskill_perception.topics import CAPTURE_TOPIC

_MOST_PIXELS = 1280 * 720  # larger raw frames would swamp the middleware and the disk


def _webcam(source: str) -> Iterator[tuple[float, Array]]:
    camera = cv2.VideoCapture(f"/dev/video{source}" if source.isdecimal() else source, cv2.CAP_V4L2)
    if not camera.isOpened():
        raise InputError(f"Cannot open the webcam {source}. Check `ls /dev/video*`, and that nothing else uses it.")

    def frames() -> Iterator[tuple[float, Array]]:
        while (image := camera.read()[1]) is not None:
            yield time.monotonic(), cv2.cvtColor(image, cv2.COLOR_BGR2RGB)

    return frames()


class CaptureNode(StageNode):
    """A file plays once, at its own pace, when something first subscribes. Then the topic goes away."""

    def __init__(self) -> None:
        super().__init__("capture")
        source = self.parameter("source", "0", "A webcam's number or device, or a video file")
        topic = self.parameter("colour_topic", CAPTURE_TOPIC, "The Image topic to publish")
        self._live = source.isdecimal() or source.startswith("/dev/")
        self._frames = _webcam(source) if self._live else iter(open_demo(Path(source)).frames())
        self._publisher = self.create_publisher(Image, topic, 60)
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()

    def _play(self) -> None:
        while not (self._live or self._publisher.get_subscription_count() or self.stopping.is_set()):
            time.sleep(0.02)
        self.stopping.wait(0 if self._live else 0.3)  # the subscriber may learn of the match later than we do
        origin = None
        try:
            for seconds, image in self._frames:
                origin = origin or (seconds, time.monotonic(), self.get_clock().now())
                if self.stopping.wait(origin[1] + seconds - origin[0] - time.monotonic()):
                    return
                if image.shape[0] * image.shape[1] > _MOST_PIXELS:
                    image = shrink(image, fit_size((image.shape[1], image.shape[0]), _MOST_PIXELS))
                stamp = origin[2] + Duration(seconds=seconds - origin[0])
                self._publisher.publish(image_message(image, Header(stamp=stamp.to_msg(), frame_id="capture")))
        except InputError as error:
            self.get_logger().error(str(error))
        self._publisher.wait_for_all_acked(Duration(seconds=2))
        self.destroy_publisher(self._publisher)

    def destroy_node(self) -> None:
        self.stopping.set()
        self._thread.join(3)
        super().destroy_node()


main = CaptureNode.main
