"""Robot episodes, and reading a LeRobot v3 dataset of them: one data file and one video file each."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.robot import ACTION_CONVENTION, CLOSE, TOOL

FORMAT_VERSION = 1
COLOUR, DEPTH = "observation.images.front", "observation.images.front_depth"
VECTORS = {
    "state": "observation.state",
    "action": "action",
    "camera": "observation.camera",
    "tracks": "label.tracks",
    "landmarks": "label.landmarks",
    "intent": "label.intent",
    "path": "label.path",
}
CHUNK = 1000
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"


@dataclass(frozen=True)
class Episode:
    """Everything but the pictures, one row per frame. The last four are training labels."""

    state: Array  # (T, 14), see STATE_NAMES
    action: Array  # (T, 6), see ACTION_NAMES
    camera: Array  # (T, 16), see Camera.to_vector
    tracks: Array  # (T, 2 N) pixels of points on the object
    landmarks: Array  # (T, 4 K) x, y, z and yaw; the first is the tool pose that would grasp the object
    intent: Array  # (T, 1) which kind of task this is
    path: Array  # (T, 3 K) the tool path that the carry was meant to follow

    def __len__(self) -> int:
        return len(self.state)

    @property
    def points(self) -> Array:
        """`tracks` as (T, N, 2)."""
        return self.tracks.reshape(len(self), -1, 2)

    @property
    def poses(self) -> Array:
        """`landmarks` as (T, K, 4)."""
        return self.landmarks.reshape(len(self), -1, 4)


@dataclass(frozen=True)
class Rig:
    """What recorded a dataset."""

    robot: str
    fps: int
    size: tuple[int, int]  # (width, height) of the pictures


def file_of(root: Path, pattern: str, index: int) -> Path:
    return root / pattern.format(video_key=COLOUR, chunk_index=index // CHUNK, file_index=index % CHUNK)


def origin_of(root: Path) -> dict[str, Any]:
    return json.loads((root / "meta/origin.json").read_text())


def episode_of(table: pa.Table) -> Episode:
    def rows(column: pa.Array) -> Array:
        values = column.flatten() if pa.types.is_nested(column.type) else column
        return values.to_numpy(zero_copy_only=False).reshape(len(table), -1).copy()

    return Episode(**{field: rows(table[key].combine_chunks()) for field, key in VECTORS.items()})


class Dataset:
    """Reads a dataset that `finish_dataset` closed."""

    def __init__(self, root: Path) -> None:
        try:
            own = json.loads((root / "meta/trajskill.json").read_text())
            self.origin = origin_of(root)
            info = json.loads((root / "meta/info.json").read_text())
            index = pq.read_table(root / "meta/episodes/chunk-000/file-000.parquet")
        except (OSError, ValueError) as error:
            raise InputError(
                f"{root} is not a finished dataset ({error}). Run `trajskill dataset`; LeRobot's need --import."
            ) from error
        if own != {"format_version": FORMAT_VERSION, "action_convention": ACTION_CONVENTION}:
            raise InputError(f"{root} has another format or action convention ({own}). Run `trajskill dataset`.")
        height, width, _ = info["features"][COLOUR]["shape"]
        self.root, self.robot, self.size = root.absolute(), info["robot_type"], (width, height)
        self.has_depth, self.fps = DEPTH in info["features"], info["fps"]
        self.lengths: list[int] = index["length"].to_pylist()
        self.tasks: list[str] = [tasks[0] for tasks in index["tasks"].to_pylist()]

    def __len__(self) -> int:
        return len(self.tasks)

    def _read(self, index: int, *columns: str) -> pa.Table:
        return pq.ParquetFile(file_of(self.root, DATA_PATH, index)).read(columns, use_threads=False)

    def episode(self, index: int) -> Episode:
        return episode_of(self._read(index, *VECTORS.values()))

    def fault(self, index: int) -> str:
        """Why an episode must not be trained on, if it must not."""
        try:
            episode, time = self.episode(index), self._read(index, "timestamp")["timestamp"].to_numpy()
            with av.open(str(file_of(self.root, VIDEO_PATH, index))) as container:
                frames = sum(packet.size > 0 and not packet.is_corrupt for packet in container.demux(video=0))
        except (OSError, ValueError, LookupError, av.FFmpegError) as error:
            return f"is damaged ({str(error)[:120]})"
        if not frames == len(episode) == self.lengths[index]:
            return f"has {len(episode)} rows and {frames} pictures, not {self.lengths[index]} of each"
        if spoilt := [key for field, key in VECTORS.items() if not np.isfinite(getattr(episode, field)).all()]:
            return f"has NaN or infinity in {spoilt[0]}"
        if not np.allclose(np.diff(time), 1 / self.fps, atol=1e-3):
            return f"is not at the dataset's {self.fps} Hz"
        flags, lead = (
            episode.action[:, CLOSE:],
            np.linalg.norm(episode.action[:, :3] - episode.state[:, TOOL][:, :3], axis=1),
        )
        if np.median(lead) > 0.2 or flags.min() < 0 or flags.max() > 1:
            return f"has another action convention than: {ACTION_CONVENTION}"
        return ""

    def colour(self, index: int, frames: Array) -> Array:
        """The chosen frames as (N, H, W, 3) uint8 RGB."""
        try:
            with av.open(str(file_of(self.root, VIDEO_PATH, index))) as container:
                decoded = list(container.decode(video=0))
        except av.FFmpegError as error:
            raise InputError(f"The video of episode {index} of {self.root} is damaged. Make it again.") from error
        converter = av.video.reformatter.VideoReformatter()
        return np.stack([converter.reformat(decoded[frame], format="rgb24").to_ndarray() for frame in frames])

    def depth_mm(self, index: int, frames: Array) -> Array:
        images = self._read(index, DEPTH)[DEPTH].take(frames)
        encoded = (np.frombuffer(image["bytes"], np.uint8) for image in images.to_pylist())
        return np.array([cv2.imdecode(png, cv2.IMREAD_UNCHANGED) for png in encoded])
