"""Eq. 8, from pixels to pixels."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array
from trajskill_core.camera import MODEL_SIZE, subsample
from trajskill_core.checkpoint import FRANKAS, Checkpoint
from trajskill_core.compute import autocast, device, tensor, to_image
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress, ignore
from trajskill_core.timeline import to_video_time
from trajskill_core.tracks import Tracks
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.dit import Dit
from trajskill_generator.prior import TrackPrior
from trajskill_generator.text import load_text_encoder
from trajskill_generator.vae import VideoVae


def _check(tracks: Tracks, first: Array) -> None:
    if len(set(tracks.move)) > 1:
        raise InputError("The tracks hold several moves, and a video shows one. Send them one move at a time.")
    if abs(tracks.size[0] / tracks.size[1] - first.shape[1] / first.shape[0]) > 0.01:
        raise InputError(
            f"The demonstration is {tracks.size[0]} × {tracks.size[1]}, which is not this camera's view. "
            "Record it with this camera, or stage it with `trajskill run`."
        )


class GeneratorNetwork(nn.Module):
    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.config = config
        self.vae, self.dit, self.prior = VideoVae(config), Dit(config), TrackPrior(config)

    @torch.inference_mode()
    def generate(
        self, first: Tensor, text: Tensor, xy: Tensor | None, seed: int, progress: Progress = ignore
    ) -> Tensor:
        """uint8 videos (B, FRAMES, H, W, 3) from model-sized uint8 frames and tracks on the video's schedule."""
        image = to_image(first)
        with autocast():
            condition = self.dit.condition(image, self.prior(image, text, seed=seed)[1] if xy is None else xy)
            return self.vae.decode(first, self.dit.sample(condition, text, self.config.steps, seed, progress))


class VideoGenerator:
    def __init__(self, checkpoint: Path, robots: Collection[str] = FRANKAS) -> None:
        files = Checkpoint.open(checkpoint, "generator", robots)
        self.identity = files.identity
        self.network = files.load(lambda config: GeneratorNetwork(GeneratorConfig(**config)))
        self._embed = load_text_encoder(self.network.config)

    def generate(
        self, first: Array, instruction: str, tracks: Tracks | None, seed: int = 0, progress: Progress = ignore
    ) -> Array:
        """The robot's video of one move, seen by the camera that took `first`. Without tracks, the text decides."""
        if tracks is not None:
            _check(tracks, first)
        xy = None if tracks is None else to_video_time(tracks.resized(MODEL_SIZE).xy)[None]
        return self.follow(subsample(first)[None], [instruction], xy, seed, progress)[0]

    def follow(
        self, first: Array, instructions: Sequence[str], xy: Array | None, seed: int, progress: Progress = ignore
    ) -> Array:
        """The same for a batch of model-sized frames, with tracks (B, FRAMES, N, 2) on the video's schedule."""
        inputs = torch.tensor(first, device=device()), tensor(np.array([self._embed(one) for one in instructions]))
        return self.network.generate(*inputs, None if xy is None else tensor(xy), seed, progress).cpu().numpy()
