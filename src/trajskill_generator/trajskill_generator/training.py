"""The generator's training stages: VAE, dense flow, sparse tracks, the decoder's tuning and the track prior."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from trajskill_core.arrays import Array
from trajskill_core.batches import Bank, Batch, bank, held_out, normal, resident, uniform
from trajskill_core.clips import Clips, Flow
from trajskill_core.compute import autocast, cell_centres, constant, device, to_image
from trajskill_core.stacks import Stacks, cached
from trajskill_core.timeline import FRAMES
from trajskill_core.training import Named, Schedule, fit, restore
from trajskill_generator.config import GROUP, STRIDE
from trajskill_generator.critic import Critic
from trajskill_generator.dit import compiled, noise_level
from trajskill_generator.examples import GRID, Examples, noisy_tracks
from trajskill_generator.model import GeneratorNetwork

_MOST_FLOWS = 2000


def _nearness(xy: Tensor, sigma: float) -> Tensor:
    """A bump (..., h, w) on the latent grid around each pixel (..., 2)."""
    return torch.exp(-(cell_centres(*GRID, STRIDE) - xy[..., None, None, :]).square().sum(-1) / (2 * sigma**2))


def _picture_losses(painted: Tensor, true: Tensor, weight: Tensor) -> Named:
    """The edges' term favours crisp outlines, of which the pixels' own error thinks little."""
    error = (painted - true) * weight
    edges = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    return {"pixels": 10 * functional.smooth_l1_loss(error, torch.zeros_like(error), beta=0.1), "edges": 3 * edges}


@dataclass
class GeneratorTraining:
    network: GeneratorNetwork
    examples: Examples
    work: Path
    pretrained: bool = False  # the DiT already knows the VAE's latents, so their normalisation stays

    @property
    def _clips(self) -> Clips:
        return self.examples.clips

    @cached_property
    def _latents(self) -> Bank:
        """(E, V, K, C, h, w): plain, then mirrored if that is used."""

        @torch.inference_mode()
        def encode(rows: slice) -> Stacks:
            videos = resident(self._clips.video[rows])
            with autocast():
                views = [
                    self.network.vae.encode(view) for view in (videos, videos.flip(3))[: 1 + self.examples.symmetric]
                ]
            return {"latents": torch.stack(views, dim=1).half().cpu().numpy()}

        self._restore_vae()
        return bank(cached(self.work / "latents", len(self._clips), encode)["latents"])

    def _restore_vae(self) -> None:
        """Load the VAE, and set its normalisation from a spread of clips."""
        vae = self.network.vae
        restore(vae, self.work, "vae")
        if self.pretrained:
            return
        with torch.no_grad():
            sample = vae.encode(resident(self._clips.video[:: -(-len(self._clips) // 24)]))
            vae.mean.copy_(sample.mean(dim=(0, 1, 3, 4))[:, None, None].half())
            vae.scale.copy_((sample - vae.mean).std().half())

    def vae(self, schedule: Schedule) -> None:
        vae = self.network.vae

        def losses(batch: Batch) -> Named:
            first, later, weight = self.examples.crops(batch)
            mean, log_variance = vae.posterior(first, later)
            painted = vae.paint(first, mean + torch.randn_like(mean) * torch.exp(log_variance / 2))
            divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
            return _picture_losses(painted, later, weight) | {"kl": 0.03 * divergence}

        fit(vae, losses, schedule, self.work, "vae")

    def dense(self, schedule: Schedule, make_flow: Callable[[], Flow], workers: int) -> None:
        """Stage 1: conditioned on the flow of the whole picture, robot included."""
        count = min(held_out(len(self._clips)).start, _MOST_FLOWS, schedule.steps * schedule.batch // 4 + 1)
        self._fit_dit(schedule, "dense", bank(self._clips.flows(count, make_flow, STRIDE, workers)))

    def sparse(self, schedule: Schedule) -> None:
        """Stage 2: conditioned on the object's noisy tracks alone, as at run time."""
        restore(self.network.dit, self.work, "dense")
        self._fit_dit(schedule, "sparse", None)

    def _fit_dit(self, schedule: Schedule, stage: str, flows: Bank | None) -> None:
        dit, latents, text = self.network.dit, self._latents, self.examples.text

        def losses(batch: Batch) -> Named:
            index, view, first, xy = self.examples.draw(batch, len(latents if flows is None else flows))
            flow = None if flows is None else flows[index].float()
            if flow is not None and self.examples.symmetric:
                flow[1::2] = flow[1::2].flip(-1) * constant(-1, 1)[:, None, None]
            condition, clean = dit.condition(first, noisy_tracks(xy), flow), latents[index, view].float()
            level = noise_level((0.15 + 1.25 * uniform(batch.size)).clamp(max=1))  # a third are pure noise
            noisy = torch.lerp(clean, torch.randn_like(clean), level[:, None, None, None, None])
            error = (dit(noisy, level, condition, text(index)) - clean).square().mean(dim=2)
            near = _nearness(xy.mean(dim=2), 12)  # the gripper's place, and the start, where a ghost would stay
            return {
                "latents": (error * (0.5 + 3 * near[:, 1:].unflatten(1, (-1, GROUP)).amax(dim=2) + near[:, :1])).mean()
            }

        # On a CPU, plain 16-bit attention trains nearly twice as fast as the fused kernel at this length.
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
        with sdpa_kernel(SDPBackend.MATH) if device().type == "cpu" else nullcontext(), compiled(dit.transformer):
            fit(dit, losses, schedule, self.work, stage, self._sample)

    def prior(self, schedule: Schedule) -> None:
        text = self.examples.text

        def losses(batch: Batch) -> Named:
            index, _, first, xy = self.examples.draw(batch, len(self._clips))
            path = xy.mean(dim=2)
            ends = path[:, :: FRAMES - 1]
            logits, track = self.network.prior(first, text(index), ends + normal(len(ends), 2, 2))
            target = functional.normalize(_nearness(ends, 4).flatten(2), p=1, dim=-1)
            return {
                "cells": -(logits.log_softmax(-1) * target).sum(-1).mean(),
                "path": functional.smooth_l1_loss(track[:, :, 0], path) / 4,
            }

        fit(self.network.prior, losses, schedule, self.work, "prior")

    def _denoised(self) -> Bank:
        """The DiT's latents of every clip, which are softer than the encoder's and leave ghosts.

        Half are sampled as at run time. Half are denoised from the true ones, and so show the very arm to be painted.
        """
        dit, latents = self.network.dit, self._latents

        @torch.inference_mode()
        def denoise(rows: slice) -> Stacks:
            torch.manual_seed(rows.start)
            clean, text = latents[rows, 0].float(), self.examples.text(rows)
            level = 0.4 + 0.5 * uniform(len(clean))
            noisy = torch.lerp(clean, torch.randn_like(clean), level[:, None, None, None, None])
            with autocast():
                condition = dit.condition(to_image(self.examples.first[rows]), noisy_tracks(self.examples.tracks[rows]))
                found = dit(noisy, level, condition, text)
                found[::2] = dit.sample(condition[::2], text[::2], self.network.config, rows.start)
            return {"latents": found.half().cpu().numpy()}

        restore(dit, self.work, "sparse")
        return bank(cached(self.work / "denoised", len(self._clips), denoise)["latents"])

    def _fit_decoder(self, schedule: Schedule, stage: str, critic: Critic | None = None) -> None:
        vae, denoised = self.network.vae, self._denoised() if schedule.steps else None

        def losses(batch: Batch) -> Named:
            first, later, weight, cells = self.examples.crops(batch, denoised)
            painted = vae.paint(first, cells * vae.scale + vae.mean)
            return _picture_losses(painted, later, weight) | (critic.losses(painted, later) if critic else {})

        for encoding in (vae.shrink, vae.encoder):  # or weight decay would shrink them
            encoding.requires_grad_(False)
        fit(nn.ModuleList([vae, critic]) if critic else vae, losses, schedule, self.work, stage, self._sample)

    def polish(self, schedule: Schedule) -> None:
        """Teach the decoder the DiT's latents."""
        self._restore_vae()
        self._fit_decoder(schedule, "polish")

    def sharpen(self, schedule: Schedule) -> None:
        """The same against a critic."""
        restore(self.network.vae, self.work, "polish")
        self._fit_decoder(schedule, "sharpen", Critic())

    def _sample(self) -> Array:
        """The last two clips, which are held out, above their generated counterparts."""
        rows = slice(max(len(self._clips) - 2, 0), len(self._clips))
        generated = self.imagine(rows, guided=True).cpu().numpy()
        return np.concatenate(
            [np.concatenate(videos, axis=2) for videos in (self._clips.video[rows], generated)], axis=1
        )

    def finished(self) -> GeneratorNetwork:
        """The network with every stage's weights."""
        restore(nn.ModuleList([self.network.vae, Critic()]), self.work, "sharpen")
        restore(self.network.dit, self.work, "sparse")
        restore(self.network.prior, self.work, "prior")
        return self.network.eval()

    def imagine(self, rows: slice, guided: bool) -> Tensor:
        """Generated counterparts of training clips, for the policy to learn from; from text alone unless `guided`."""
        torch.manual_seed(rows.start)
        xy = noisy_tracks(self.examples.tracks[rows]) if guided else None
        return self.network.generate(self.examples.first[rows], self.examples.text(rows), xy, seed=rows.start)
