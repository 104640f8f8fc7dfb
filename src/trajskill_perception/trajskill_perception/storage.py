"""The files of a bag, each read by itself, whole or cut short by a crash.

`metadata.yaml` only names the files. Given a folder, rosbags drops every topic whose QoS there is not exactly the QoS
in the storage file, and a crash leaves no `metadata.yaml` at all.
"""

import re
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backports import zstd
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from ruamel.yaml import YAML

from trajskill_core.errors import InputError

_MCAP_MAGIC, _ZSTD_MAGIC = b"\x89MCAP0\r\n", b"\x28\xb5\x2f\xfd"
_MCAP_FOOTER = b"\x02" + struct.pack("<QQQI", 20, 0, 0, 0) + _MCAP_MAGIC  # of a file without an index
_MCAP_DATA = (1, 3, 4, 5, 6, 7, 9, 12)  # the opcodes of records that precede the index
_ROS1, _ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)


@dataclass(frozen=True)
class Part:
    types: dict[str, str]  # by topic
    messages: Callable[[str], Iterator[tuple[int, Any]]]  # of a topic, with the nanoseconds when each was received


def files_of(folder: Path, found: list[Path]) -> list[Path]:
    """`found`, once it is known to be all of one bag."""
    listed: list[str] = []
    with suppress(Exception):  # absent or half written
        listed = YAML(typ="safe").load(folder / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
    names = {file.name.removesuffix(".zstd"): file for file in found}
    if missing := [name for name in listed if Path(name).name.removesuffix(".zstd") not in names]:
        raise InputError(f"{folder} lacks {', '.join(missing)}. Copy the whole bag.")
    if not listed and len({re.sub(r"(_\d+)?\.\w+$", "", name) for name in names}) > 1:
        raise InputError(f"{folder} holds several bags: {', '.join(names)}. Give one of them.")
    return [names[Path(name).name.removesuffix(".zstd")] for name in listed] or list(names.values())


def _deserialise(raw: bytes, kind: str) -> Any:
    return _ROS2.deserialize_cdr(zstd.decompress(raw) if raw[:4] == _ZSTD_MAGIC else raw, kind)


def _through_rosbags(reader: Any, deserialise: Callable[[bytes, str], Any]) -> Part:
    def messages(topic: str) -> Iterator[tuple[int, Any]]:
        for connection, received, raw in reader.messages([c for c in reader.connections if c.topic == topic]):
            yield received, deserialise(raw, connection.msgtype)

    return Part({connection.topic: connection.msgtype for connection in reader.connections}, messages)


def _sqlite(file: Path, stack: ExitStack) -> Part:
    """Read directly, since rosbags ignores the write-ahead log and refuses a shortened file."""
    access = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
    database = stack.enter_context(closing(sqlite3.connect(f"{file.absolute().as_uri()}?{access}", uri=True)))
    database.execute("PRAGMA writable_schema = ON")  # tolerates a file that is shorter than its header says
    topics = database.execute("SELECT name, type, id FROM topics").fetchall()

    def messages(topic: str) -> Iterator[tuple[int, Any]]:
        for _, kind, number in (row for row in topics if row[0] == topic):
            # One row a query: a cursor reads ahead, and would lose the last whole row to the first broken one.
            query, row = (
                "SELECT id, timestamp, data FROM messages WHERE id > ? AND topic_id = ? ORDER BY id LIMIT 1",
                -1,
            )
            with suppress(sqlite3.DatabaseError):
                while found := database.execute(query, (row, number)).fetchone():
                    row = found[0]
                    yield found[1], _deserialise(found[2], kind)

    return Part({name: kind for name, kind, _ in topics}, messages)


def _is_whole(mcap: Path) -> bool:
    with mcap.open("rb") as file:
        file.seek(max(mcap.stat().st_size - len(_MCAP_MAGIC), len(_MCAP_MAGIC)))
        return file.read() == _MCAP_MAGIC


def mend(mcap: Path) -> None:
    """Drop an unfinished MCAP file's last, broken record, and end the file properly."""
    size = mcap.stat().st_size
    with mcap.open("r+b") as file:
        end = file.seek(len(_MCAP_MAGIC))
        while end + 9 <= size:
            opcode, length = struct.unpack("<BQ", file.read(9))
            if opcode not in _MCAP_DATA or end + 9 + length > size:
                break
            end = file.seek(end + 9 + length)
        file.truncate(end)
        file.seek(end)
        file.write(_MCAP_FOOTER)


def open_part(file: Path, stack: ExitStack) -> Part:
    """The user's file is never written to."""
    if file.suffix.lower() == ".bag":
        return _through_rosbags(stack.enter_context(rosbag1.Reader(file)), _ROS1.deserialize_ros1)
    packed = file.suffix.lower() == ".zstd"
    kind = Path(file.stem).suffix.lower() if packed else file.suffix.lower()
    if packed or (kind == ".mcap" and (file.suffix != kind or not _is_whole(file))):
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"part{kind}")
        with (zstd.open if packed else open)(file, "rb") as source, copy.open("wb") as target, suppress(EOFError):
            shutil.copyfileobj(source, target)
        file = copy
        if kind == ".mcap" and not _is_whole(file):
            mend(file)
    if kind == ".db3":
        return _sqlite(file, stack)
    return _through_rosbags(stack.enter_context(rosbag2.Reader(file)), _deserialise)
