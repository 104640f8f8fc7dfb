"""What is timed on: one demonstration, as it is, played ten times slower, and with ten times the pixels."""

from pathlib import Path

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import PAPER_SIZE
from trajskill_core.errors import InputError
from trajskill_core.files import write_video
from trajskill_perception.clip import MAX_SECONDS
from trajskill_perception.demos import Demo, open_demo

_LONGEST = MAX_SECONDS // 10
CLIPS = ("small", "10x longer", "10x pixels")


def clip_file(folder: Path, size: str) -> Path:
    return folder / f"{size}.mp4"


def _source(seed: int, clip: Path | None) -> tuple[list[Array], float]:
    """Frames at the paper's size, and their rate."""
    if clip is None:
        from trajskill_sim.hard_demos import film

        demo = Demo("simulated", lambda: film(seed).frames)
    elif ((demo := open_demo(clip)).seconds or 0) > _LONGEST:
        raise InputError(f"{clip} is over {_LONGEST} s, and ten times that cannot be extracted. Give a shorter one.")
    times, images = zip(
        *((at, cv2.resize(image, PAPER_SIZE, interpolation=cv2.INTER_AREA)) for at, image in demo.frames()), strict=True
    )
    return list(images), (len(times) - 1) / float(np.ptp(times))


def write_clips(folder: Path, seed: int, clip: Path | None) -> int:
    """From a clip, or else from the seed's hard simulated demonstration. Gives the small one's number of frames."""
    frames, rate = _source(seed, clip)
    slowed = (frame for frame in frames for _ in range(10))
    larger = (cv2.resize(frame, None, fx=10**0.5, fy=10**0.5) for frame in frames)
    for size, video in zip(CLIPS, (frames, slowed, larger), strict=True):
        write_video(clip_file(folder, size), video, rate)
    return len(frames)
