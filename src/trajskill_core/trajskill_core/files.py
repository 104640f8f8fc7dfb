"""Outputs that are either whole or absent."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2

from trajskill_core.arrays import Array


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n")


def write_png(path: Path, image: Array) -> None:
    """From uint8 RGB."""
    with atomic(path) as partial:
        partial.write_bytes(cv2.imencode(".png", image[..., ::-1])[1].tobytes())


def write_video(path: Path, frames: Iterable[Array], fps: float, pixel_format: str = "yuv420p", crf: int = 20) -> None:
    """Encode uint8 RGB frames as H.264. The default pixel format plays in browsers."""
    with atomic(path) as partial, av.open(str(partial.absolute()), "w", format="mp4") as container:
        options = {"crf": str(crf), "preset": "superfast", "threads": "1"}
        stream = container.add_stream("libx264", rate=max(1, round(fps)), options=options)
        stream.pix_fmt = pixel_format
        for index, frame in enumerate(frames):
            if index == 0:
                stream.height, stream.width = (side + side % 2 for side in frame.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
