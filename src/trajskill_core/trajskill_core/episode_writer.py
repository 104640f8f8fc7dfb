"""Writing a dataset: episodes in any order and from any process, and then their index."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.episodes import (
    CHUNK,
    COLOUR,
    DATA_PATH,
    DEPTH,
    FORMAT_VERSION,
    VECTORS,
    VIDEO_PATH,
    Episode,
    Rig,
    episode_of,
    file_of,
    origin_of,
)
from trajskill_core.errors import InputError
from trajskill_core.files import atomic, write_json, write_video
from trajskill_core.robot import ACTION_CONVENTION, ACTION_NAMES, STATE_NAMES
from trajskill_core.workers import spread

_INDICES = ("frame_index", "episode_index", "index", "task_index")


def _write_table(path: Path, table: pa.Table) -> None:
    with atomic(path) as unfinished:
        pq.write_table(table, unfinished)


def claim(root: Path, origin: dict[str, Any]) -> None:
    """Begin a dataset, or check that the one there was begun alike."""
    record = root / "meta/origin.json"
    if record.exists() and origin_of(root) != origin:
        raise InputError(f"{root} was begun with other settings ({record}). Repeat them, or choose another folder.")
    if not record.exists() and any(path.is_file() and path.name[0] != "." for path in root.rglob("*")):
        raise InputError(f"{root} holds other files. Choose an empty folder.")
    write_json(record, origin)


def has_episode(root: Path, index: int) -> bool:
    return file_of(root, DATA_PATH, index).exists()


def write_episode(root: Path, index: int, episode: Episode, frames: Sequence[Frame], fps: int, task: str) -> None:
    """Store one episode. Safe to call from several processes; `finish_dataset` then indexes them."""
    write_video(
        file_of(root, VIDEO_PATH, index), (frame.colour for frame in frames), fps, pixel_format="yuv444p", crf=12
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
    _write_table(file_of(root, DATA_PATH, index), pa.table(columns, metadata={"task": task}))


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
    table = pq.read_table(path := file_of(root, DATA_PATH, index), use_threads=False)
    if "index" not in table.column_names:
        frames = np.arange(len(table))
        for key, values in zip(_INDICES, (frames, 0 * frames + index, start + frames, 0 * frames + task), strict=True):
            table = table.append_column(key, pa.array(values))
        _write_table(path, table)
    return episode_of(table)


def finish_dataset(root: Path, count: int, rig: Rig, workers: int = 1) -> None:
    """Number the frames of episodes 0 to `count` - 1 and write `meta/`."""
    paths = [file_of(root, DATA_PATH, index) for index in range(count)]
    headers = [(header.metadata[b"task"].decode(), header.num_rows) for header in map(pq.read_metadata, paths)]
    tasks = {task: index for index, task in enumerate(dict.fromkeys(task for task, _ in headers))}
    starts = [0, *accumulate(length for _, length in headers)]
    numbers = [(index, starts[index], tasks[task]) for index, (task, _) in enumerate(headers)]
    episodes, rows = list(spread(partial(_number, root), numbers, workers, together=64)), []
    for index, (task, length) in enumerate(headers):
        row = {"episode_index": index, "tasks": [task], "length": length}
        row |= {"dataset_from_index": starts[index], "dataset_to_index": starts[index + 1]}
        for folder in ("data", f"videos/{COLOUR}"):
            row |= {f"{folder}/chunk_index": index // CHUNK, f"{folder}/file_index": index % CHUNK}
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
    info |= {"total_episodes": count, "total_frames": starts[-1], "total_tasks": len(tasks), "chunks_size": CHUNK}
    info |= {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}
    info |= {
        "data_path": DATA_PATH,
        "video_path": VIDEO_PATH,
        "features": _features(episodes[0], rig, DEPTH in pq.read_schema(paths[0]).names),
    }
    write_json(meta / "info.json", info)
