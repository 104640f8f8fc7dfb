"""What training shows of itself: TensorBoard curves in `OUT/logs`, and videos in `OUT/samples`."""

from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter
from torch import Tensor

from trajskill_core.arrays import Array
from trajskill_core.files import write_video
from trajskill_core.timeline import VIEWING_FPS


class Curves:
    """Of one stage. What a killed run logged from `first_step` on is hidden."""

    def __init__(self, out: Path, stage: str, first_step: int) -> None:
        self._out, self._stage, self._means = out, stage, dict[str, float]()
        self._writer = SummaryWriter(str((out / "logs" / stage).absolute()), purge_step=first_step, flush_secs=10)

    def add(self, kind: str, losses: dict[str, Tensor], step: int) -> dict[str, float]:
        """Gives the training losses, smoothed."""
        for name, loss in losses.items():
            self._writer.add_scalar(f"{self._stage}/{kind}/{name}".replace(" ", "_"), value := loss.item(), step)
            if kind == "train":
                self._means[name] = 0.8 * self._means.get(name, value) + 0.2 * value
        return self._means

    def show(self, video: Array, step: int) -> None:
        write_video(self._out / "samples" / f"{self._stage}.mp4", video, VIEWING_FPS, crf=12)
        self._writer.add_image(f"{self._stage}/sample", np.hstack(list(video[4::4])), step, dataformats="HWC")

    def close(self) -> None:
        self._writer.close()
