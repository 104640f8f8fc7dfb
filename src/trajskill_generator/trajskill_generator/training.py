"""The generator's training stages: VAE, dense flow, sparse tracks, and the track prior."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from trajskill_core.arrays import Array, interpolate
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips, cached
from trajskill_core.compute import autocast, cell_centres, device, tensor
from trajskill_core.timeline import FRAMES, GRASPED, PLACED
from trajskill_core.training import Schedule, fit, restore
from trajskill_generator.config import GROUP, STRIDE
from trajskill_generator.dit import LEAST_NOISE
from trajskill_generator.model import GeneratorNetwork, to_image
from trajskill_generator.text import load_text_encoder
from trajskill_generator.vae import to_patches

_WIDTH, _HEIGHT = MODEL_SIZE
_GRID = (_HEIGHT // STRIDE, _WIDTH // STRIDE)
_CROP = 64


def noisy_tracks(xy: Array, rng: np.random.Generator) -> Array:
    """True tracks (FRAMES, N, 2) as the extractor would give them: part of the object, drifting, with strays."""
    count = xy.shape[1]
    xy = xy[:, rng.choice(rng.permutation(count)[: rng.integers(2, count + 1)], count)].copy()
    xy[: GRASPED + 1], xy[PLACED:] = xy[0], xy[PLACED]
    knots = np.linspace(GRASPED, PLACED, 5)
    shared = rng.normal(0, rng.uniform(0.2, 1.5), (5, 1, 2))
    own = rng.normal(0, np.where(rng.random((count, 1)) < 0.1, 4, 0.5), (5, count, 2)).cumsum(axis=0)
    return xy + interpolate(np.arange(FRAMES), knots, shared + own)


def _nearness(xy: Tensor, sigma: float) -> Tensor:
    """A bump (..., h, w) on the latent grid around each pixel (..., 2)."""
    return torch.exp(-(cell_centres(*_GRID, STRIDE) - xy[..., None, None, :]).square().sum(-1) / (2 * sigma**2))


def _pixel_loss(painted: Tensor, true: Tensor, weight: Tensor, beta: float) -> Tensor:
    return (
        10 * (functional.smooth_l1_loss(painted, true, reduction="none", beta=beta).mean(dim=(-1, -2)) * weight).mean()
    )


class GeneratorTraining:
    """Half of every batch is mirrored: the cell is symmetric about the arm."""

    def __init__(
        self,
        network: GeneratorNetwork,
        clips: Clips,
        tasks: list[str],
        work: Path,
        flow: Callable[[Array, Array], Array],
    ) -> None:
        self.network, self.clips, self.tasks, self.work, self.flow = network, clips, tasks, work, flow

    @cached_property
    def _text(self) -> Array:
        embed = cache(lambda: load_text_encoder(self.network.config))
        return cached(self.work / "text", len(self.clips), lambda i: {"text": embed()(self.tasks[i])})["text"]

    @cached_property
    def _latents(self) -> Array:
        """(E, 2, K, C, h, w): plain and mirrored."""

        @torch.inference_mode()
        def encode(index: int) -> dict[str, Array]:
            video = torch.tensor(self.clips.video[index], device=device())
            with autocast():
                both = torch.stack([self.network.vae.encode(view) for view in (video, video.flip(2))])
            return {"latents": both.half().cpu().numpy()}

        self.restore_vae()
        return cached(self.work / "latents", len(self.clips), encode)["latents"]

    def restore_vae(self) -> None:
        """Load the VAE, and set its normalisation from the first clips."""
        vae = self.network.vae
        restore(vae, self.work, "vae")
        with torch.no_grad():
            sample = torch.cat([vae.encode(torch.tensor(video, device=device())) for video in self.clips.video[:32]])
            vae.mean.copy_(sample.mean(dim=(0, 2, 3))[:, None, None].half())
            vae.scale.copy_((sample - vae.mean).std().half())

    def _draw(self, rng: np.random.Generator, batch: int, count: int) -> tuple[Array, Array, Array, Array]:
        """Indices below `count`, which of them are mirrored, their first frames and their true tracks."""
        index, mirrored = rng.integers(count, size=batch), np.arange(batch) % 2 == 1
        first, xy = self.clips.video[index, 0], self.clips.tracks[index]
        first[mirrored], xy[mirrored, ..., 0] = first[mirrored, :, ::-1], _WIDTH - 1 - xy[mirrored, ..., 0]
        return index, mirrored, first, xy

    def _crops(self, rng: np.random.Generator, batch: int, latents: Array | None = None) -> list[Tensor]:
        """Square crops of four frames, mostly around the gripper.

        Gives patches of the first frame and of the four, each cell's weight and, if given, the crop of `latents`.
        """
        frames, places, cells, side = [], [], [], _CROP // STRIDE
        for index, group in rng.integers([len(self.clips), FRAMES // GROUP], size=(batch, 2)):
            chosen = [0, *range(1 + GROUP * group, 1 + GROUP * (group + 1))]
            xy = self.clips.tracks[index, chosen].mean(axis=1)
            focus = xy[0] if latents is not None and rng.random() < 0.25 else xy[1:].mean(axis=0)
            corner = focus - [_CROP / 2, _CROP * 0.7] + rng.normal(0, rng.choice([10, 10, 40]), 2)
            x, y = np.clip(corner, 0, np.subtract(MODEL_SIZE, _CROP)).astype(int)
            if latents is not None:
                column, row = x // STRIDE, y // STRIDE
                cells.append(latents[index, group, :, row : row + side, column : column + side])
                x, y = column * STRIDE, row * STRIDE
            frames.append(self.clips.video[index, chosen, y : y + _CROP, x : x + _CROP])
            places.append(xy - [x, y])
        first, later = to_patches(torch.tensor(np.array(frames), device=device())).split([1, GROUP], dim=3)
        near = _nearness(tensor(np.array(places)), 9)[..., :side, :side].permute(0, 2, 3, 1)
        if latents is None:
            return [first, later, 1 + 4 * near[..., 1:]]
        return [first, later, 1 + 4 * near[..., 1:].maximum(near[..., :1]), tensor(np.array(cells))]

    def vae(self, schedule: Schedule) -> None:
        vae = self.network.vae

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            first, later, weight = self._crops(rng, schedule.batch)
            mean, log_variance = vae.posterior(first, later)
            painted = vae.paint(first, mean + torch.randn_like(mean) * torch.exp(log_variance / 2))
            divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
            return {"pixels": _pixel_loss(painted, later, weight, beta=0.2), "kl": 0.015 * divergence}

        fit(vae, losses, schedule, self.work, "vae")

    def dense(self, schedule: Schedule) -> None:
        """Stage 1: conditioned on the flow of the whole picture, robot included."""

        def measure(index: int) -> dict[str, Array]:
            grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in self.clips.video[index]]
            small = [cv2.resize(self.flow(a, b), _GRID[::-1], interpolation=cv2.INTER_AREA) for a, b in pairwise(grey)]
            return {"flow": (np.array(small).transpose(0, 3, 1, 2) / STRIDE).astype(np.float16)}

        count = min(len(self.clips), schedule.steps * schedule.batch // 4 + 1)  # it sees each clip four times
        self._fit_dit(schedule, "dense", cached(self.work / "flow", count, measure)["flow"])

    def sparse(self, schedule: Schedule) -> None:
        """Stage 2: conditioned on the object's noisy tracks alone, as at run time."""
        restore(self.network.dit, self.work, "dense")
        self._fit_dit(schedule, "sparse", None)

    def _fit_dit(self, schedule: Schedule, stage: str, flows: Array | None) -> None:
        dit, latents, text = self.network.dit, self._latents, self._text

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            index, mirrored, first, xy = self._draw(rng, schedule.batch, len(latents if flows is None else flows))
            flow = None
            if flows is not None:
                flow = tensor(flows[index])
                flow[1::2] = flow[1::2].flip(-1) * flow.new_tensor([-1, 1])[:, None, None]
            condition = dit.extractor(to_image(first), tensor(np.array([noisy_tracks(one, rng) for one in xy])), flow)
            clean = tensor(latents[index, mirrored.astype(int)])
            level = tensor(np.where(rng.random(len(index)) < 0.7, 1, rng.uniform(LEAST_NOISE, 0.8, len(index))))
            noisy = torch.lerp(clean, torch.randn_like(clean), level[:, None, None, None, None])
            error = (dit(noisy, level, condition, tensor(text[index])) - clean).square().mean(dim=2)
            gripper = _nearness(tensor(xy[:, 1:].mean(axis=2)), 12).unflatten(1, (-1, GROUP)).amax(dim=2)
            return {"latents": (error * (0.5 + 3 * gripper)).mean()}

        # On a CPU, plain 16-bit attention trains nearly twice as fast as the fused kernel at this length.
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
        with sdpa_kernel(SDPBackend.MATH) if device().type == "cpu" else nullcontext():
            fit(dit, losses, schedule, self.work, stage)

    def prior(self, schedule: Schedule) -> None:
        text = self._text

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            index, _, first, xy = self._draw(rng, schedule.batch, len(self.clips))
            logits = self.network.prior(to_image(first), tensor(text[index]))
            target = _nearness(tensor(xy[:, [0, -1]].mean(axis=2)), 4).flatten(2) + 1e-12
            return {"cells": -(logits.log_softmax(-1) * target / target.sum(-1, keepdim=True)).sum(-1).mean()}

        fit(self.network.prior, losses, schedule, self.work, "prior")

    @cached_property
    def _predicted(self) -> Array:
        """(E, K, C, h, w): the trained DiT's latents for every clip."""

        def predict(index: int) -> dict[str, Array]:
            xy = noisy_tracks(self.clips.tracks[index], np.random.default_rng(index))
            latents = self.network.predict(self.clips.video[index, 0], self._text[index], xy, seed=index)
            return {"latents": latents.half().cpu().numpy()}

        restore(self.network.dit, self.work, "sparse")
        return cached(self.work / "predicted", len(self.clips), predict)["latents"]

    def polish(self, schedule: Schedule) -> None:
        """Teach the decoder the DiT's latents, which are softer than the encoder's and leave ghosts."""
        vae, predicted = self.network.vae, self._predicted
        self.restore_vae()

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            first, later, weight, latents = self._crops(rng, schedule.batch, predicted)
            return {"pixels": _pixel_loss(vae.paint(first, latents * vae.scale + vae.mean), later, weight, beta=0.03)}

        fit(vae, losses, schedule, self.work, "polish")

    def finished(self) -> GeneratorNetwork:
        """The network with every stage's weights."""
        restore(self.network.vae, self.work, "polish")
        restore(self.network.dit, self.work, "sparse")
        restore(self.network.prior, self.work, "prior")
        return self.network.eval()

    def imagine(self, index: int) -> Array:
        """The generated counterpart of a training clip, for the policy to learn from."""
        return self.network.decode(self.clips.video[index, 0], tensor(self._predicted[index]))
