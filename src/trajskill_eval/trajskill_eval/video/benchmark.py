"""Generated videos against the real clips whose first frame, instruction and tracks they were given."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from trajskill_core.arrays import Array
from trajskill_core.batches import resident
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips
from trajskill_core.files import write_video
from trajskill_core.timeline import VIEWING_FPS
from trajskill_core.workers import spread
from trajskill_eval.video import distances
from trajskill_eval.video.backbones import Backbone
from trajskill_eval.video.retracking import trajectory_error
from trajskill_generator.model import VideoGenerator

_BATCH = 32
_SHOWN = 4


def _psnr(videos: Array, real: Array) -> Array:
    """Per clip, over the frames after the first."""
    error = np.square(videos[:, 1:].astype(np.float32) - real[:, 1:]).mean(axis=(1, 2, 3, 4))
    return 10 * np.log10(255**2 / np.maximum(error, 1e-10))


def _makers(generator: VideoGenerator, clips: Clips, tasks: list[str]) -> dict[str, Callable[[slice], Array]]:
    def generated(rows: slice, guided: bool) -> Array:
        xy = clips.tracks[rows] if guided else None
        return generator.follow(clips.video[rows, 0], tasks[rows], xy, seed=rows.start)

    return {
        "real": lambda rows: clips.video[rows],
        "text and tracks": lambda rows: generated(rows, True),
        "text only": lambda rows: generated(rows, False),
        "frozen first frame": lambda rows: clips.video[rows, :1].repeat(clips.video.shape[1], axis=1),
    }


@torch.inference_mode()
def measure(
    generator: VideoGenerator, clips: Clips, tasks: list[str], backbone: Backbone, workers: int, film: Path | None
) -> dict[str, Any]:
    """One row of figures per kind of video. The real row's distances are between two halves of the real clips."""
    rows: dict[str, dict[str, Any]] = {}
    features, shown, paths = {}, [], clips.tracks.mean(axis=2)
    for name, make in _makers(generator, clips, tasks).items():
        blocks = [slice(start, start + _BATCH) for start in range(0, len(clips), _BATCH)]
        videos, found = [], []
        for block in tqdm(blocks, name, mininterval=2):
            videos.append(make(block))
            found.append(backbone.features(resident(videos[-1])).cpu().numpy())
        features[name] = np.concatenate(found)
        every = [video for block in videos for video in block]
        errors = list(spread(trajectory_error, list(zip(every, paths, strict=True)), workers, together=8))
        psnr = np.concatenate([_psnr(made, clips.video[block]) for made, block in zip(videos, blocks, strict=True)])
        a, b = features["real"], features[name]
        if name == "real":
            a, b = a[:-1:2], a[1::2]
        rows[name] = dict(zip(backbone.names, (distances.frechet(a, b), distances.kernel(a, b)), strict=True))
        rows[name]["psnr"] = None if name == "real" else float(psnr.mean())
        rows[name]["trajectory_error"] = float(np.mean(errors) / MODEL_SIZE[0])
        rows[name]["median_trajectory_error"] = float(np.median(errors) / MODEL_SIZE[0])
        shown.append(np.concatenate(every[:: max(1, len(every) // _SHOWN)][:_SHOWN], axis=1))
    if film:
        write_video(film, np.concatenate(shown[:3], axis=2), VIEWING_FPS, crf=12)
    cuts = {name: 1 - rows["text and tracks"][name] / rows["text only"][name] for name in backbone.names}
    return {"episodes": len(clips), "rows": rows, "cut_by_tracks": cuts}


def describe(found: dict[str, Any]) -> str:
    first, second = found["cut_by_tracks"]
    lines = [f"{'':<20}{first:>9}{second:>9}{'PSNR':>7}  trajectory error (median)"]
    for name, row in found["rows"].items():
        psnr = "" if row["psnr"] is None else f"{row['psnr']:.1f}"
        error = f"{row['trajectory_error']:.2%} ({row['median_trajectory_error']:.2%})"
        lines.append(f"{name:<20}{row[first]:>9.4g}{row[second]:>9.3g}{psnr:>7}  {error}")
    return "\n".join(
        [*lines, ", ".join(f"tracks cut {name} by {cut:.1%}" for name, cut in found["cut_by_tracks"].items())]
    )
