"""Reading anyone's LeRobot v3 dataset: many episodes to a file, and videos in any codec that FFmpeg decodes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError


class LeRobotDataset:
    """`episodes` has each one's row of `meta/episodes`."""

    def __init__(self, root: Path) -> None:
        try:
            self._root, self._info = root, json.loads((root / "meta/info.json").read_bytes())
            if (version := self._info["codebase_version"]) != "v3.0":
                raise InputError(f"{root} is a LeRobot {version} dataset. Convert it to v3.0 with LeRobot's script.")
            self.fps, self.features = float(self._info["fps"]), dict(self._info["features"])
            self.episodes: list[dict[str, Any]] = []
            for file in sorted(root.glob("meta/episodes/*/[!.]*.parquet")):
                columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
                self.episodes += pq.read_table(file, columns=columns).to_pylist()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{root} is not a whole LeRobot dataset ({error}). Give the folder above meta/."
            ) from error

    def _file(self, pattern: str, episode: dict[str, Any], prefix: str, key: str = "") -> Path:
        name = self._info[pattern].replace("{video_key}", key)
        for index in ("chunk_index", "file_index"):
            name = name.replace(f"{{{index}:03d}}", f"{episode[f'{prefix}/{index}']:03d}")
        if not (path := self._root / name).is_file() or ".." in Path(name).parts or Path(name).is_absolute():
            raise InputError(f"{name} is missing from the dataset")
        return path

    def _column(self, episode: dict[str, Any], key: str) -> pa.ChunkedArray:
        own = [("episode_index", "=", episode["episode_index"])]
        column = pq.read_table(self._file("data_path", episode, "data"), columns=[key], filters=own)[key]
        if len(column) != episode["length"]:
            raise InputError(f"it has {len(column)} rows, not {episode['length']}")
        return column

    def vectors(self, episode: dict[str, Any], key: str) -> Array:
        """(T, D); a missing value is NaN."""
        return np.array(self._column(episode, key).to_pylist(), float).reshape(episode["length"], -1)

    def pictures(self, episode: dict[str, Any], key: str, rows: Array) -> Iterator[Array]:
        """At increasing rows: RGB, or one channel as it is stored."""
        if self.features[key]["dtype"] == "image":
            for picture in self._column(episode, key).take(rows).to_pylist():
                if (image := cv2.imdecode(np.frombuffer(picture["bytes"], np.uint8), cv2.IMREAD_UNCHANGED)) is None:
                    raise InputError(f"a picture of {key} is damaged")
                yield image if image.ndim == 2 else image[..., 2::-1]
            return
        start, left = episode[f"videos/{key}/from_timestamp"], rows.tolist()[::-1]
        with av.open(str(self._file("video_path", episode, f"videos/{key}", key).absolute())) as container:
            container.seek(int(start * av.time_base))
            for frame in container.decode(video=0):
                while left and left[-1] == round((frame.time - start) * self.fps):
                    left.pop()
                    yield frame.to_ndarray(format="rgb24")
                if not left:
                    return
        raise InputError(f"the video of {key} lacks its frame {left[-1]}")
