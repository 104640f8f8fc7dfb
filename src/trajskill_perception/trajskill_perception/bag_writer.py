"""Writes a rosbag2 MCAP that stays readable however the recording ends."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from trajskill_core.errors import InputError
from trajskill_perception.storage import mend
from trajskill_perception.topics import INSTRUCTION_TOPIC

TYPESTORE = get_typestore(Stores.ROS2_JAZZY)
_RESERVE = 8 * 2**20  # bytes kept free for the last chunk, the index and the metadata
_STRING = "std_msgs/msg/String"

Write = Callable[[str, int, bytes], None]
"""Takes a topic, the nanoseconds when its message was received, and the serialised message."""


def _require_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < _RESERVE + size:
        raise OSError("the disk is full")


@contextmanager
def new_bag(bag: Path, types: dict[str, str], instruction: str, began: int) -> Iterator[Write]:
    """`types` maps topics to their message types. A topic that stays silent is left out of the bag."""
    writer = Writer(bag, version=9, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    connections, types = {}, types | {INSTRUCTION_TOPIC: _STRING}

    def write(topic: str, received: int, raw: bytes) -> None:
        _require_room(bag, len(raw))
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, types[topic], typestore=TYPESTORE)
        writer.write(connections[topic], received, raw)

    writer.open()
    try:
        try:
            if instruction:
                write(
                    INSTRUCTION_TOPIC,
                    began,
                    bytes(TYPESTORE.serialize_cdr(TYPESTORE.types[_STRING](instruction), _STRING)),
                )
            yield write
        except OSError as error:
            if error.errno:  # a write failed half way, so an index would be wrong
                with suppress(OSError):
                    writer.abort()
            raise
        finally:
            if writer.storage:
                writer.close()
    except OSError as error:
        if error.errno:
            with suppress(OSError):
                writer.abort()
            with suppress(OSError):
                mend(next(bag.glob("*.mcap")))
        raise InputError(
            f"Recording stopped: {error.strerror or error}. What came before is in {bag}. Free some space."
        ) from error
