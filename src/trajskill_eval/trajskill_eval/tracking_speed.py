"""`trajskill eval speed`: the whole extractor against RAFT-large's flow alone, at 480 × 720, in one run."""

import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from trajskill_core.files import write_video
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.raft import Raft, architectures

_SIZE = (720, 480)
_REPEATS = 3


def _median_seconds(work: Callable[[], object]) -> float:
    """After one run that loads whatever it needs."""
    ends = []
    for _ in range(1 + _REPEATS):
        work()
        ends.append(time.perf_counter())
    return float(np.median(np.diff(ends)))


def against_raft(clip: Path) -> dict[str, Any]:
    """RAFT has random weights, which does not change its time."""
    raft, source = Raft(architectures().raft_large()), open_demo(clip)
    times = [seconds for seconds, _ in source.frames()]
    with tempfile.TemporaryDirectory() as folder:
        resized = (cv2.resize(image, _SIZE, interpolation=cv2.INTER_AREA) for _, image in source.frames())
        write_video(video := Path(folder, "clip.mp4"), resized, (len(times) - 1) / np.ptp(times))
        ours = _median_seconds(lambda: extract_tracks(open_demo(video))) / len(times)
        grey = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for _, image in islice(open_demo(video).frames(), 2)]
    theirs = _median_seconds(lambda: raft.each(grey[:1], grey[1:]))
    return {
        "frames": len(times),
        "frames_per_second": round(1 / ours, 1),
        "raft_seconds_per_frame": round(theirs, 3),
        "times_faster": round(theirs / ours, 1),
    }
