"""`trajskill eval speed`: the whole extractor against RAFT-large's flow alone, both at the paper's size."""

import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from trajskill_core.camera import PAPER_SIZE
from trajskill_core.files import write_video
from trajskill_eval.baselines import raft
from trajskill_eval.timing import warm_seconds
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import extract_tracks


def against_raft(clip: Path) -> dict[str, Any]:
    flow, source = raft.one_pair(), open_demo(clip)
    times = [seconds for seconds, _ in source.frames()]
    with tempfile.TemporaryDirectory() as folder:
        resized = (cv2.resize(image, PAPER_SIZE, interpolation=cv2.INTER_AREA) for _, image in source.frames())
        write_video(video := Path(folder, "clip.mp4"), resized, (len(times) - 1) / np.ptp(times))
        extract_tracks(open_demo(video))
        ours = warm_seconds(lambda: extract_tracks(open_demo(video))) / len(times)
    flow()
    theirs = warm_seconds(flow)
    return {
        "frames": len(times),
        "frames_per_second": round(1 / ours, 1),
        "raft_seconds_per_frame": round(theirs, 3),
        "times_faster": round(theirs / ours, 1),
    }
