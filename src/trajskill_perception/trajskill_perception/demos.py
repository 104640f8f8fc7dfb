"""Reading a demonstration: a video, a folder of images or a bag."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError

FOLDER_FPS = 30.0
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_ROS2_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")

Frames = Iterable[tuple[float, Array]]
"""Seconds, and uint8 RGB as displayed."""


@dataclass(frozen=True)
class Demo:
    name: str
    frames: Callable[[], Frames]  # each call starts from the first frame
    seconds: float | None = None  # its length, where that is known before reading it
    depths: Callable[[], Frames] | None = None  # seconds from the first frame, and metres aligned with the colour
    intrinsics: Array | None = None  # (fx, fy, cx, cy)
    instruction: str = ""


def open_demo(path: Path, topic: str = "", fps: float = FOLDER_FPS) -> Demo:
    """`topic` chooses among a bag's; `fps` is the rate of a folder of images."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a video, a folder of images or a bag.")
    if not path.is_dir() and not path.stat().st_size:
        raise InputError(f"{path} is empty. Record or copy it again.")
    if files := bag_files(path):
        from trajskill_perception import bags

        return bags.open_bag(path, files, topic)
    if path.is_dir():
        if not (images := _listed(path, _IMAGE_SUFFIXES)):
            raise InputError(f"{path} holds no images and no bag's files. Give a video, a folder of images or a bag.")
        return Demo(str(path), lambda: _read_images(images, fps), len(images) / fps)
    with _video(path) as stream:
        seconds = (
            float(stream.duration * stream.time_base) if stream.duration else (stream.container.duration or 0) / 1e6
        )
    return Demo(str(path), lambda: _read_video(path), seconds or None)


def bag_files(path: Path) -> list[Path]:
    """The storage files of the bag at `path`, which is its folder or a file in it; none if it is no bag."""
    described = path.name == "metadata.yaml" or path.name.lower().endswith(_ROS2_SUFFIXES)
    folder = path.parent if path.is_file() and described and path.with_name("metadata.yaml").exists() else path
    parts = _listed(folder, _ROS2_SUFFIXES) if folder.is_dir() else []
    if parts or (path.is_file() and path.name.lower().endswith((*_ROS2_SUFFIXES, ".bag"))):
        from trajskill_perception import storage  # rosbags takes half a second to import

        files = storage.files_of(folder, parts) if parts else []
        return files if files and (path in files or path.is_dir() or path.name == "metadata.yaml") else [path]
    return []


def _listed(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In natural order, so that 9 comes before 10, without hidden files."""

    def natural(file: Path) -> list[str | float]:
        # A name that is all one decimal number is a time stamp, whose digits after the point are a fraction.
        if re.fullmatch(r"\d+\.\d+", file.stem):
            return ["", float(file.stem)]
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", file.name.lower())]

    files = [file for file in folder.iterdir() if file.name.lower().endswith(suffixes) and file.name[0] != "."]
    return sorted(files, key=natural)


@contextmanager
def _video(path: Path) -> Iterator[Any]:
    try:
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            if (stream := container.streams.best("video")) is None:
                raise InputError(f"{path} has no video stream. Give a video, a folder of images or a bag.")
            yield stream
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or not a video ({error.strerror}). Record or copy it again.") from error


def _read_video(path: Path) -> Iterator[tuple[float, Array]]:
    with _video(path) as stream:
        stream.thread_type, converter = "AUTO", av.video.reformatter.VideoReformatter()
        aspect, rate = float(stream.sample_aspect_ratio or 1), float(stream.guessed_rate or FOLDER_FPS)
        for index, frame in enumerate(stream.container.decode(stream)):
            image = converter.reformat(frame, round(frame.width * aspect), format="rgb24").to_ndarray()
            yield index / rate if frame.time is None else frame.time, _upright(image, frame.rotation)


def _upright(image: Array, degrees: float) -> Array:
    turns = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    return cv2.rotate(image, turns[quarter]) if (quarter := round(degrees / 90) % 4) else image


def _read_images(files: list[Path], fps: float) -> Iterator[tuple[float, Array]]:
    for index, file in enumerate(files):
        data = np.fromfile(file, np.uint8)
        if not len(data) or (image := cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)) is None:
            raise InputError(f"{file} is damaged or not an image. Remove or replace it.")
        yield index / fps, image
