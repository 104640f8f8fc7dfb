"""Eq. 8, from pixels to pixels."""

from pathlib import Path

import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array
from trajskill_core.camera import subsample
from trajskill_core.checkpoint import Checkpoint
from trajskill_core.compute import autocast, device, tensor
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress, ignore
from trajskill_core.timeline import to_video_time
from trajskill_core.tracks import Tracks
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.dit import Dit
from trajskill_generator.prior import TrackPrior
from trajskill_generator.text import load_text_encoder
from trajskill_generator.vae import VideoVae


def to_image(frames: Array) -> Tensor:
    """uint8 (B, H, W, 3) as (B, 3, H, W) from -1 to 1."""
    return tensor(frames).div_(127.5).sub_(1).permute(0, 3, 1, 2)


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
    def predict(self, first: Array, text: Array, xy: Array | None, seed: int, progress: Progress = ignore) -> Tensor:
        """The latents of the video for a model-sized frame and tracks on the video's schedule."""
        image, words = to_image(first[None]), tensor(text[None])
        with autocast():
            xy = self.prior.propose(image, words, seed) if xy is None else xy
            condition = self.dit.extractor(image, tensor(xy[None]))
            return self.dit.sample(condition, words, self.config.steps, seed, progress)[0]

    @torch.inference_mode()
    def decode(self, first: Array, latents: Tensor) -> Array:
        """The uint8 video (FRAMES, H, W, 3)."""
        with autocast():
            return self.vae.decode(torch.tensor(first, device=device()), latents).cpu().numpy()


class VideoGenerator:
    def __init__(self, checkpoint: Path) -> None:
        files = Checkpoint.open(checkpoint, "generator")
        self.identity = files.identity
        self.network = files.load(lambda config: GeneratorNetwork(GeneratorConfig(**config)))
        self._embed = load_text_encoder(self.network.config)

    def generate(
        self, first: Array, instruction: str, tracks: Tracks | None, seed: int = 0, progress: Progress = ignore
    ) -> Array:
        """The robot's video of one move, seen by the camera that took `first`. Without tracks, the text decides."""
        if tracks is not None:
            _check(tracks, first)
        first = subsample(first)
        xy = None if tracks is None else to_video_time(tracks.resized((first.shape[1], first.shape[0])).xy)
        return self.network.decode(first, self.network.predict(first, self._embed(instruction), xy, seed, progress))
