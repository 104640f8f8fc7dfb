"""Reading a demonstration: a video, a folder of images or a bag."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError

FOLDER_FPS = 30
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
_BAG_SUFFIXES = {".bag", ".mcap", ".db3"}

Frames = Iterable[tuple[float, Array]]
"""Seconds, and uint8 RGB as displayed."""


@dataclass(frozen=True)
class Demo:
    name: str
    frames: Callable[[], Frames]  # each call starts from the first frame


def open_demo(path: Path, topic: str = "") -> Demo:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a video, a folder of images or a bag.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty. Record or copy it again.")
    if (path / "metadata.yaml").exists() or path.suffix.lower() in _BAG_SUFFIXES:
        from trajskill_perception.bags import read_images  # rosbags takes half a second to import

        return Demo(str(path), lambda: read_images(path, topic))
    return Demo(str(path), lambda: _read_folder(path) if path.is_dir() else _read_video(path))


def _read_video(path: Path) -> Iterator[tuple[float, Array]]:
    try:
        with av.open(str(path.absolute())) as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream. Give a video, a folder of images or a bag.")
            stream, converter = container.streams.video[0], av.video.reformatter.VideoReformatter()
            stream.thread_type = "AUTO"
            for index, frame in enumerate(container.decode(stream)):
                seconds = index / float(stream.guessed_rate or FOLDER_FPS) if frame.time is None else frame.time
                yield seconds, np.rot90(converter.reformat(frame, format="rgb24").to_ndarray(), frame.rotation // 90)
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or not a video ({error.strerror}). Record or copy it again.") from error


def _read_folder(path: Path) -> Iterator[tuple[float, Array]]:
    def natural(file: Path) -> list[str | int]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", file.name.lower())]

    files = [file for file in path.iterdir() if file.suffix.lower() in _IMAGE_SUFFIXES and file.name[0] != "."]
    if not files:
        raise InputError(f"{path} holds no images and no metadata.yaml. Give a video, a folder of images or a bag.")
    for index, file in enumerate(sorted(files, key=natural)):
        image = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
        if image is None:
            raise InputError(f"{file} is damaged or not an image. Remove or replace it.")
        yield index / FOLDER_FPS, image
