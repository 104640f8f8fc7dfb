"""Eq. 8, from pixels to pixels."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array
from trajskill_core.camera import MODEL_SIZE, subsample
from trajskill_core.checkpoint import FRANKAS, Checkpoint
from trajskill_core.compute import autocast, device, tensor, to_image
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress, ignore
from trajskill_core.timeline import FRAMES, to_video_time
from trajskill_core.tracks import Tracks
from trajskill_generator.conditioning import path_of
from trajskill_generator.config import CogVideoXConfig, GeneratorConfig, config_of
from trajskill_generator.dit import Dit
from trajskill_generator.prior import TrackPrior
from trajskill_generator.retouching import Retoucher
from trajskill_generator.text import load_text_encoder
from trajskill_generator.vae import VideoVae

if TYPE_CHECKING:
    from trajskill_generator.cogvideox.model import Adapter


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
        self.retoucher = Retoucher(config) if config.retouches and config.tracks else None

    def draft(
        self,
        first: Tensor,
        text: Tensor,
        xy: Tensor,
        seed: int,
        progress: Progress = ignore,
        silence: Tensor | None = None,
    ) -> Tensor:
        """`generate`, short of retouching."""
        with autocast():
            condition = self.dit.condition(to_image(first), xy)
            return self.vae.decode(first, self.dit.sample(condition, text, self.config, seed, progress, silence))

    @torch.inference_mode()
    def generate(
        self,
        first: Tensor,
        text: Tensor,
        xy: Tensor | None,
        seed: int,
        progress: Progress = ignore,
        silence: Tensor | None = None,
    ) -> Tensor:
        """uint8 videos (B, FRAMES, H, W, 3) from model-sized uint8 frames and tracks on the video's schedule."""
        with autocast():
            xy = self.prior(to_image(first), text, seed=seed)[1] if xy is None else xy
            videos = self.draft(first, text, xy, seed, progress, silence)
            if self.retoucher:
                self.retoucher.retouch(videos, path_of(xy), text)
        return videos


def build(config: GeneratorConfig | CogVideoXConfig) -> "GeneratorNetwork | Adapter":
    if isinstance(config, GeneratorConfig):
        return GeneratorNetwork(config)
    from trajskill_generator.cogvideox.model import Adapter  # peft and the pipeline are slow to import

    return Adapter(config)


def for_policy(video: Array) -> Array:
    """Either preset's video at the policy's size and rate."""
    return np.array([subsample(frame) for frame in video[:: (len(video) - 1) // (FRAMES - 1)]])


class VideoGenerator:
    def __init__(self, checkpoint: Path, robots: Collection[str] = FRANKAS) -> None:
        files = Checkpoint.open(checkpoint, "generator", robots)
        self.identity, self.network = files.identity, files.load(lambda stored: build(config_of(stored)))
        if isinstance(self.network, GeneratorNetwork):
            self._embed = load_text_encoder(self.network.config)

    def render(
        self, first: Array, instruction: str, tracks: Tracks | None, seed: int = 0, progress: Progress = ignore
    ) -> Array:
        """The robot's video of one move, seen by the camera that took `first`. Without tracks, the text decides."""
        if tracks is not None:
            _check(tracks, first)
        xy = None if tracks is None else to_video_time(tracks.resized(MODEL_SIZE).xy)[None]
        return self._render(first[None], [instruction], xy, seed, progress)[0]

    def generate(self, first: Array, instruction: str, tracks: Tracks | None, seed: int = 0) -> Array:
        """`render`, as the policy takes it."""
        return for_policy(self.render(first, instruction, tracks, seed))

    def follow(self, first: Array, instructions: Sequence[str], xy: Array | None, seed: int) -> Array:
        """`generate` for a batch, with tracks (B, FRAMES, N, 2) at the policy's size and on the video's schedule."""
        return np.array([for_policy(video) for video in self._render(first, instructions, xy, seed, ignore)])

    def _render(self, first: Array, said: Sequence[str], xy: Array | None, seed: int, progress: Progress) -> Array:
        network, points = self.network, None if xy is None else tensor(xy)
        if isinstance(network, GeneratorNetwork):
            frames = torch.tensor(np.array([subsample(one) for one in first]), device=device())
            text = tensor(np.array([self._embed(one) for one in said]))
            silence = tensor(self._embed("")) if network.config.guidance > 1 else None
            return network.generate(frames, text, points, seed, progress, silence).cpu().numpy()
        videos = []
        for row, (image, sentence) in enumerate(zip(first, said, strict=True)):
            frame = torch.tensor(cv2.resize(image, network.size, interpolation=cv2.INTER_AREA), device=device())
            text = network.base.embed(["", sentence])
            videos.append(
                network.generate(frame, text, None if points is None else points[row], seed + row, progress)
                .cpu()
                .numpy()
            )
        return np.array(videos)
