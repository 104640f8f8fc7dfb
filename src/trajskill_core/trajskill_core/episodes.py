"""Robot episodes as a LeRobot v3 dataset, one data file and one video file per episode."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.errors import InputError
from trajskill_core.files import atomic, write_json, write_video
from trajskill_core.robot import ACTION_CONVENTION, ACTION_NAMES, CLOSE, STATE_NAMES, TOOL
from trajskill_core.workers import spread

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
_CHUNK = 1000
_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_INDICES = ("frame_index", "episode_index", "index", "task_index")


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


def _file(root: Path, pattern: str, index: int) -> Path:
    return root / pattern.format(video_key=COLOUR, chunk_index=index // _CHUNK, file_index=index % _CHUNK)


def _write_table(path: Path, table: pa.Table) -> None:
    with atomic(path) as unfinished:
        pq.write_table(table, unfinished)


def origin_of(root: Path) -> dict[str, Any]:
    return json.loads((root / "meta/origin.json").read_text())


def claim(root: Path, origin: dict[str, Any]) -> None:
    """Begin a dataset, or check that the one there was begun alike."""
    record = root / "meta/origin.json"
    if record.exists() and origin_of(root) != origin:
        raise InputError(f"{root} was begun with other settings ({record}). Repeat them, or choose another folder.")
    if not record.exists() and any(path.is_file() and path.name[0] != "." for path in root.rglob("*")):
        raise InputError(f"{root} holds other files. Choose an empty folder.")
    write_json(record, origin)


def has_episode(root: Path, index: int) -> bool:
    return _file(root, _DATA_PATH, index).exists()


def write_episode(root: Path, index: int, episode: Episode, frames: Sequence[Frame], fps: int, task: str) -> None:
    """Store one episode. Safe to call from several processes; `finish_dataset` then indexes them."""
    write_video(
        _file(root, _VIDEO_PATH, index), (frame.colour for frame in frames), fps, pixel_format="yuv444p", crf=12
    )
    columns = {}
    if frames[0].depth_mm.any():
        pictures = (cv2.imencode(".png", frame.depth_mm)[1].tobytes() for frame in frames)
        columns[DEPTH] = pa.array([{"bytes": png, "path": ""} for png in pictures])
    for field, key in VECTORS.items():
        values = getattr(episode, field).astype(np.float32)
        flat, width = pa.array(values.ravel()), values.shape[1]
        columns[key] = pa.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat  # LeRobot's rule
    columns["timestamp"] = pa.array(np.arange(len(episode), dtype=np.float32) / fps)
    _write_table(_file(root, _DATA_PATH, index), pa.table(columns, metadata={"task": task}))


def _statistics(values: Array) -> dict[str, list[float]]:
    found = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    found |= {f"q{q:02d}": np.percentile(values, q, axis=0) for q in (1, 10, 50, 90, 99)}
    return {name: value.tolist() for name, value in found.items()} | {"count": [len(values)]}


def _features(episode: Episode, rig: Rig, has_depth: bool) -> dict[str, Any]:
    width, height = rig.size
    axes = ["height", "width", "channels"]
    video = {"height": height, "width": width, "codec": "h264", "pix_fmt": "yuv444p", "fps": rig.fps, "channels": 3}
    info = {f"video.{key}": value for key, value in video.items()} | {"is_depth_map": False, "has_audio": False}
    features: dict[str, Any] = {
        COLOUR: {"dtype": "video", "shape": [height, width, 3], "names": axes, "info": info},
    }
    if has_depth:
        depth = {"is_depth_map": True, "depth_unit": "mm"}
        features[DEPTH] = {"dtype": "image", "shape": [height, width, 1], "names": axes, "info": depth}
    for field, key in VECTORS.items():
        names = {"state": STATE_NAMES, "action": ACTION_NAMES}.get(field)
        features[key] = {"dtype": "float32", "shape": [getattr(episode, field).shape[1]], "names": names}
    features["timestamp"] = {"dtype": "float32", "shape": [1], "names": None}
    return features | {key: {"dtype": "int64", "shape": [1], "names": None} for key in _INDICES}


def _number(root: Path, numbers: tuple[int, int, int]) -> Episode:
    """Give an episode's frames their indices, from its own, its first frame's and its task's."""
    index, start, task = numbers
    table = pq.read_table(path := _file(root, _DATA_PATH, index), use_threads=False)
    if "index" not in table.column_names:
        frames = np.arange(len(table))
        for key, values in zip(_INDICES, (frames, 0 * frames + index, start + frames, 0 * frames + task), strict=True):
            table = table.append_column(key, pa.array(values))
        _write_table(path, table)
    return _episode(table)


def finish_dataset(root: Path, count: int, rig: Rig, workers: int = 1) -> None:
    """Number the frames of episodes 0 to `count` - 1 and write `meta/`."""
    paths = [_file(root, _DATA_PATH, index) for index in range(count)]
    headers = [(header.metadata[b"task"].decode(), header.num_rows) for header in map(pq.read_metadata, paths)]
    tasks = {task: index for index, task in enumerate(dict.fromkeys(task for task, _ in headers))}
    starts = [0, *accumulate(length for _, length in headers)]
    numbers = [(index, starts[index], tasks[task]) for index, (task, _) in enumerate(headers)]
    episodes, rows = list(spread(partial(_number, root), numbers, workers, together=64)), []
    for index, (task, length) in enumerate(headers):
        row = {"episode_index": index, "tasks": [task], "length": length}
        row |= {"dataset_from_index": starts[index], "dataset_to_index": starts[index + 1]}
        for folder in ("data", f"videos/{COLOUR}"):
            row |= {f"{folder}/chunk_index": index // _CHUNK, f"{folder}/file_index": index % _CHUNK}
        row |= {f"videos/{COLOUR}/from_timestamp": 0.0, f"videos/{COLOUR}/to_timestamp": length / rig.fps}
        rows.append(row | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0})

    meta = root / "meta"
    _write_table(meta / "episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(rows))
    sentences = pd.DataFrame({"task_index": tasks.values()}, index=pd.Index(tasks, name="task"))
    _write_table(meta / "tasks.parquet", pa.Table.from_pandas(sentences))
    columns = {key: np.concatenate([getattr(e, field) for e in episodes]) for field, key in VECTORS.items()}
    write_json(meta / "stats.json", {key: _statistics(values) for key, values in columns.items()})
    write_json(meta / "trajskill.json", {"format_version": FORMAT_VERSION, "action_convention": ACTION_CONVENTION})
    info = {"codebase_version": "v3.0", "fps": rig.fps, "robot_type": rig.robot, "splits": {"train": f"0:{count}"}}
    info |= {"total_episodes": count, "total_frames": starts[-1], "total_tasks": len(tasks), "chunks_size": _CHUNK}
    info |= {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}
    info |= {
        "data_path": _DATA_PATH,
        "video_path": _VIDEO_PATH,
        "features": _features(episodes[0], rig, DEPTH in pq.read_schema(paths[0]).names),
    }
    write_json(meta / "info.json", info)


def _episode(table: pa.Table) -> Episode:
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
        return pq.ParquetFile(_file(self.root, _DATA_PATH, index)).read(columns, use_threads=False)

    def episode(self, index: int) -> Episode:
        return _episode(self._read(index, *VECTORS.values()))

    def fault(self, index: int) -> str:
        """Why an episode must not be trained on, if it must not."""
        try:
            episode, time = self.episode(index), self._read(index, "timestamp")["timestamp"].to_numpy()
            with av.open(str(_file(self.root, _VIDEO_PATH, index))) as container:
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
            with av.open(str(_file(self.root, _VIDEO_PATH, index))) as container:
                decoded = list(container.decode(video=0))
        except av.FFmpegError as error:
            raise InputError(f"The video of episode {index} of {self.root} is damaged. Make it again.") from error
        converter = av.video.reformatter.VideoReformatter()
        return np.stack([converter.reformat(decoded[frame], format="rgb24").to_ndarray() for frame in frames])

    def depth_mm(self, index: int, frames: Array) -> Array:
        images = self._read(index, DEPTH)[DEPTH].take(frames)
        encoded = (np.frombuffer(image["bytes"], np.uint8) for image in images.to_pylist())
        return np.array([cv2.imdecode(png, cv2.IMREAD_UNCHANGED) for png in encoded])
