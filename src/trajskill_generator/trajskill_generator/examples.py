"""What the generator's training draws from clips."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from trajskill_core.batches import Bank, Batch, bank, below, normal, resident, uniform, window_pixels
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips
from trajskill_core.compute import cell_centres, constant, device, to_image
from trajskill_core.timeline import FRAMES, GRASPED, PLACED
from trajskill_generator.config import GROUP, STRIDE, GeneratorConfig
from trajskill_generator.text import load_text_encoder

GRID = (MODEL_SIZE[1] // STRIDE, MODEL_SIZE[0] // STRIDE)
_CROP = 64


def partial_tracks(xy: Tensor) -> Tensor:
    """Some of the true tracks (B, FRAMES, N, 2), at rest before the grasp and after the placing."""
    batch, _, count, _ = xy.shape
    chosen = (uniform(batch, 1, count, 1) * (2 + below(count - 1, batch, 1, 1, 1))).long()
    frames = torch.arange(FRAMES, device=xy.device)
    return xy[:, frames.clamp(max=PLACED) * (frames > GRASPED)].gather(2, chosen.expand_as(xy))


def noisy_tracks(xy: Tensor) -> Tensor:
    """True tracks as the extractor would give them: part of the object, drifting, with strays."""
    batch, _, count, _ = xy.shape
    xy, frames = partial_tracks(xy), torch.arange(FRAMES, device=xy.device)
    shared = normal(batch, 5, 1, 2) * 1.5 * uniform(batch, 1, 1, 1) ** 2
    own = normal(batch, 5, count, 2) * torch.where(uniform(batch, 1, count, 1) < 0.1, 4, 0.4)
    knots = 4 * ((frames - GRASPED) / (PLACED - GRASPED)).clamp(0, 1)
    blend = (1 - (knots[:, None] - torch.arange(5, device=xy.device)).abs()).clamp(min=0)
    return xy + (blend[:, :, None, None] * (shared + own.cumsum(dim=1))[:, None]).sum(dim=2)


@dataclass
class Examples:
    config: GeneratorConfig
    clips: Clips
    tasks: list[str]
    symmetric: bool  # the cell is its own mirror image, so half of every batch is mirrored

    @cached_property
    def video(self) -> Bank:
        return bank(self.clips.video)

    @cached_property
    def first(self) -> Bank:
        return bank(self.clips.video[:, 0])

    @cached_property
    def tracks(self) -> Tensor:
        return resident(self.clips.tracks)

    @cached_property
    def text(self) -> Callable[[Tensor | slice], Tensor]:
        """The features of some clips' instructions."""
        sentences, which = np.unique(self.tasks, return_inverse=True)
        embed = load_text_encoder(self.config)
        features, rows = resident(np.array([embed(str(sentence)) for sentence in sentences])), resident(which)
        return lambda clips: features[rows[clips]]

    def draw(self, batch: Batch, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Indices below `count`, which view of each is taken, its first image and its true tracks."""
        index, view = batch.draw(count), torch.arange(batch.size, device=device()) % (1 + self.symmetric)
        first, xy = self.first[index], self.tracks[index]
        if self.symmetric:
            first[1::2], xy[1::2, ..., 0] = first[1::2].flip(2), MODEL_SIZE[0] - 1 - xy[1::2, ..., 0]
        return index, view, to_image(first), xy

    def crops(self, asked: Batch, latents: Bank | None = None) -> list[Tensor]:
        """Square crops of a first frame and of four later ones, mostly around the gripper or the object's start.

        Gives both as images, each later pixel's weight and, if given, the crop of `latents`.
        """
        index, group = asked.draw(len(self.clips)), below(FRAMES // GROUP, batch := asked.size)
        steps = torch.arange(1 + GROUP, device=device())
        frames = (GROUP * group[:, None] + steps) * (steps > 0)
        xy = self.tracks[index[:, None], frames].mean(dim=2)
        focus = torch.where(uniform(batch, 1) < 0.15, xy[:, 0], xy[:, 1:].mean(dim=1))
        corner = focus - constant(_CROP / 2, _CROP * 0.7) + normal(batch, 2) * (10 + 35 * (uniform(batch, 1) < 0.4))
        corner = corner.clamp(min=0).minimum(constant(*MODEL_SIZE) - _CROP).long()
        cells = []
        if latents is not None:
            rows, columns = window_pixels(corner // STRIDE, (_CROP // STRIDE,) * 2, GRID[::-1])
            cells = [latents[index[:, None, None], group[:, None, None], :, rows, columns].permute(0, 3, 1, 2).float()]
            corner = corner // STRIDE * STRIDE
        rows, columns = window_pixels(corner, (_CROP, _CROP), MODEL_SIZE)
        video = self.video[index[:, None, None, None], frames[:, :, None, None], rows[:, None], columns[:, None]]
        offset = cell_centres(_CROP, _CROP, 1) + (corner[:, None] - xy)[:, :, None, None]
        near = torch.exp(-offset.square().sum(dim=-1) / (2 * 9**2))
        weight = 1 + 3 * near[:, 1:].maximum(near[:, :1]).flatten(0, 1)[:, None]
        if latents is None and self.symmetric:
            half = batch // 2
            video[:half], weight[: GROUP * half] = video[:half].flip(3), weight[: GROUP * half].flip(3)
        return [to_image(video[:, 0]), to_image(video[:, 1:].flatten(0, 1)), weight, *cells]
