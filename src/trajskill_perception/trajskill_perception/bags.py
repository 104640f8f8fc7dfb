"""Colour images from ROS 1 and ROS 2 bags."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.image import message_to_cvimage
from rosbags.typesys import Stores, get_typestore

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def read_images(path: Path, topic: str = "") -> Iterator[tuple[float, Array]]:
    """Header stamps and RGB images of `topic`, or of the bag's only colour topic."""
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
            images = [connection for connection in reader.connections if connection.msgtype in _IMAGE_TYPES]
            chosen = [c for c in images if (c.topic == topic if topic else "depth" not in c.topic.lower())]
            if not images:
                raise InputError(f"{path} has no image topic. Record the camera's colour images.")
            if len({connection.topic for connection in chosen}) != 1:
                topics = ", ".join(sorted({connection.topic for connection in images}))
                raise InputError(f"{path} needs one colour image topic; choose with --topic. It has: {topics}.")
            for connection, received, raw in reader.messages(chosen):
                message: Any = reader.deserialize(raw, connection.msgtype)
                stamp = message.header.stamp.sec + message.header.stamp.nanosec * 1e-9
                yield stamp or received * 1e-9, message_to_cvimage(message, "rgb8")
    except InputError:
        raise
    except Exception as error:  # damaged bags raise the errors of rosbags, SQLite, zstd, struct and OpenCV
        raise InputError(
            f"{path} is damaged or not a bag ({error}). Try `ros2 bag reindex`, or record again."
        ) from error
