"""A demonstration in a ROS 1 or ROS 2 bag: colour images, and any aligned depth, intrinsics and instruction."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_perception.demos import Demo
from trajskill_perception.images import IMAGE_TYPES, CameraClock, decode, is_depth, picture
from trajskill_perception.storage import Part, open_part
from trajskill_perception.topics import INSTRUCTION_TOPIC, info_topic, only_camera


@contextmanager
def opened(name: Path, files: list[Path]) -> Iterator[list[Part]]:
    try:
        with ExitStack() as stack:
            # A crash can leave a split bag's last file without even a header.
            usable = [file for file in files if file is files[0] or file is not files[-1] or file.stat().st_size > 4096]
            yield [open_part(file, stack) for file in usable]
    except (InputError, PermissionError):
        raise
    except Exception as error:  # damaged bags raise the errors of rosbags, SQLite, zstd and struct
        fix = "`rosbag reindex`" if files[0].suffix == ".bag" else "`ros2 bag reindex`"
        raise InputError(f"{name} is damaged or not a bag ({error}). Try {fix}, or record again.") from error


def messages(parts: list[Part], topic: str) -> Iterator[tuple[int, Any]]:
    return chain.from_iterable(part.messages(topic) for part in parts if topic in part.types)


def _choose(name: Path, wanted: str, firsts: dict[str, Any], others: list[str]) -> str:
    if not firsts:
        held = f"Its topics are: {', '.join(others)}" if others else "It is empty"
        raise InputError(f"{name} has no image topic with messages. {held}. Record the camera's colour images.")
    named = [topic for topic in firsts if topic.strip("/") == wanted.strip("/")]
    colour = [topic for topic, message in firsts.items() if not is_depth(message)]
    if not (chosen := only_camera(named if wanted else colour or list(firsts))):
        trouble = f"has no image topic {wanted}" if wanted else "has several image topics"
        raise InputError(f"{name} {trouble}. Choose with --topic from: {', '.join(sorted(firsts))}.")
    return chosen


def open_bag(name: Path, files: list[Path], wanted: str = "") -> Demo:
    """From the topic `wanted`, or from the bag's only colour topic."""
    with opened(name, files) as parts:
        types = {topic: kind for part in parts for topic, kind in part.types.items()}

        def first(topic: str, *kinds: str) -> Any:
            return next(messages(parts, topic), (0, None))[1] if types.get(topic) in kinds else None

        firsts = {topic: message for topic in types if (message := first(topic, *IMAGE_TYPES))}
        topic = _choose(name, wanted, firsts, sorted(types))
        info = first(info_topic(topic), "sensor_msgs/msg/CameraInfo")
        text = first(INSTRUCTION_TOPIC, "std_msgs/msg/String")
        origin = next(messages(parts, topic))[0]
    optical = firsts[topic].header.frame_id
    aligned = [other for other, message in firsts.items() if is_depth(message) and message.header.frame_id == optical]

    def frames() -> Iterator[tuple[float, Array]]:
        clock = CameraClock()
        with opened(name, files) as parts:
            for received, message in messages(parts, topic):
                yield clock(message, received), picture(message)

    def depths() -> Iterator[tuple[float, Array]]:
        with opened(name, files) as parts:
            for received, message in messages(parts, aligned[0]):
                clock = CameraClock()
                clock(firsts[topic], origin)
                yield clock(message, received), decode(message)

    matrix = None if info is None else np.reshape(info.k if hasattr(info, "k") else info.K, (3, 3))
    intrinsics = matrix[[0, 1, 0, 1], [0, 1, 2, 2]] if matrix is not None and matrix[0, 0] else None
    return Demo(str(name), frames, None, depths if aligned else None, intrinsics, text.data if text else "")
