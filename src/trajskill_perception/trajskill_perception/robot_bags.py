"""A bag of the robot at work, aligned on its header stamps and brought to the policy's rate."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_core import franka
from trajskill_core.arrays import Array, interpolate
from trajskill_core.calibration import Calibration, Links, rigid
from trajskill_core.camera import Camera, Frame, subsample
from trajskill_core.cell import Cell
from trajskill_core.errors import InputError
from trajskill_core.hindsight import LONGEST, Recording, states_of
from trajskill_core.robot import RATE_HZ
from trajskill_perception.bags import messages, opened
from trajskill_perception.demos import bag_files
from trajskill_perception.images import decode
from trajskill_perception.storage import Part
from trajskill_perception.topics import INSTRUCTION_TOPIC

GAP, WORST_GAP = 0.2, 0.6
"""Seconds without a message that are reported, and that spoil a bag."""


def _stamp(message: Any) -> float:
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec


class RobotBag:
    """Its topics are the cell's. `gaps` describes those that it has, and `simulated` is whether it ran on /clock."""

    def __init__(self, path: Path, cell: Cell, size: tuple[int, int], task: str = "") -> None:
        self._cell, self.gaps = cell, list[str]()
        if not (files := bag_files(path) if path.exists() else []):
            raise InputError("it is not a bag" if path.exists() else "it does not exist")
        with opened(path, files) as self._parts:
            self._topics = {topic.strip("/"): topic for part in self._parts for topic in part.types}
            self._read(size, task)

    _parts: list[Part]

    def _topic(self, name: str) -> str | None:
        full = name.strip("/") if name[0] == "/" else f"{self._cell.namespace}/{name}".strip("/")
        return next(
            filter(None, (self._topics.get(full + end) for end in ("", "/compressed", "/compressedDepth"))), None
        )

    def _stream(self, name: str) -> Iterator[Any]:
        if not (topic := self._topic(name)):
            raise InputError(f"it lacks {name}, and has {', '.join(self._topics)}; name its topics in a --cell file")
        return (message for _, message in messages(self._parts, topic))

    def _check(self, name: str, stamps: Array, start: float, end: float) -> None:
        gaps = np.diff(np.unique(np.append(stamps, [start, end]).clip(start, end)))
        if gaps.max() > WORST_GAP:
            raise InputError(f"{name} is silent for {gaps.max():.1f} s")
        if (long := gaps[gaps > GAP]).size:
            self.gaps.append(f"{name} has {len(long)} gaps, the longest {long.max():.2f} s")

    def _camera(self) -> Camera:
        cell, info = self._cell, next(self._stream(self._cell.camera_info_topic), None)
        if info is None:
            raise InputError(f"{cell.camera_info_topic} is empty")
        calibration, links = Calibration.load(Path(cell.calibration)) if cell.calibration else Calibration(), Links()
        for message in self._stream("/tf_static") if self._topic("/tf_static") else ():
            for link in message.transforms:
                t, q = link.transform.translation, link.transform.rotation
                links[link.child_frame_id] = (
                    link.header.frame_id,
                    rigid(Rotation.from_quat([q.x, q.y, q.z, q.w]), [t.x, t.y, t.z]),
                )
        lens, size = calibration.lens, (info.width, info.height)
        matrix = np.array(info.k if hasattr(info, "k") else info.K)
        intrinsics = lens.intrinsics if lens and lens.size in (None, size) else matrix[[0, 4, 2, 5]]
        return Camera(size, intrinsics, links.base_from(info.header.frame_id, cell.base, calibration))

    def _pictures(self, name: str, wanted: Array, size: tuple[int, int]) -> list[Array]:
        """Only the pictures that are used get decoded."""
        rows = set(wanted.tolist())
        found = {row: subsample(decode(one), size) for row, one in enumerate(self._stream(name)) if row in rows}
        return [found[row] for row in wanted]

    def _read(self, size: tuple[int, int], task: str) -> None:
        cell, arm, fingers = self._cell, [], f"{self._cell.gripper}/joint_states"
        for message in self._stream(cell.arm_state_topic):
            position = dict(zip(message.name, message.position, strict=False))
            if not position.keys() >= set(cell.joints):
                raise InputError(f"its arm has {', '.join(position)}, not {cell.joints[0]} to 7; set joint_prefix")
            arm.append([_stamp(message), *map(position.get, cell.joints)])
        grips = [[_stamp(message), sum(message.position)] for message in self._stream(fingers)]
        cameras = [cell.colour_topic, *[cell.depth_topic] * bool(self._topic(cell.depth_topic))]
        tables = {cell.arm_state_topic: np.array(sorted(arm)), fingers: np.array(sorted(grips))}
        tables |= {name: np.array([[_stamp(message)] for message in self._stream(name)]) for name in cameras}
        if empty := [name for name, table in tables.items() if len(table) < 2]:
            raise InputError(f"{empty[0]} has next to no messages")
        stamps = {name: table[:, 0] for name, table in tables.items()}
        start, end = max(map(min, stamps.values())), min(map(max, stamps.values()))
        if not 1 < end - start < LONGEST:
            shared = f"{max(end - start, 0):.1f} s"
            raise InputError(
                f"its topics' stamps share {shared}, not 1 to {LONGEST} s; are the machines' clocks in step?"
            )
        for name, some in stamps.items():
            self._check(name, some, start, end)
        times, chosen = np.arange(start, end + 1e-3, 1 / RATE_HZ), []
        for name in cameras:  # the picture nearest each tick sets the time of everything else
            order = np.argsort(stamps[name])
            chosen.append(order[np.interp(times, stamps[name][order], np.arange(len(order))).round().astype(int)])
            times = stamps[name][chosen[0]] if name == cell.colour_topic else times
        joints, width = (
            interpolate(times, stamps[name], tables[name][:, 1:]) for name in (cell.arm_state_topic, fingers)
        )
        states, camera = states_of(joints, width[:, 0], franka.MODELS[cell.robot_type]), self._camera().resized(size)
        colours, *depths = (self._pictures(name, rows, size) for name, rows in zip(cameras, chosen, strict=True))
        metres = depths[0] if depths else [np.zeros(size[::-1])] * len(times)
        frames = [
            Frame(c, (1000 * d + 0.5).clip(0, 65535).astype(np.uint16), camera)
            for c, d in zip(colours, metres, strict=True)
        ]
        said = next(self._stream(INSTRUCTION_TOPIC), None) if self._topic(INSTRUCTION_TOPIC) else None
        self.recording = Recording(states, frames, task or (said.data if said else ""))
        self.simulated = bool(self._topic("/clock")) or start < 1e9
