"""The generator's training stages: VAE, dense flow, sparse tracks, the decoder's tuning, retouching and the prior."""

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
from trajskill_core.timeline import FRAMES, GRASPED
from trajskill_core.training import Named, Schedule, fit, keep, restore
from trajskill_generator.conditioning import path_of
from trajskill_generator.config import GROUP, STRIDE
from trajskill_generator.critic import Critic
from trajskill_generator.dit import compiled, noise_level
from trajskill_generator.examples import GRID, Examples, noisy_tracks, partial_tracks
from trajskill_generator.model import GeneratorNetwork
from trajskill_generator.retouching import ANCHOR, SIDE, pictures, windows

_MOST_FLOWS = 2000
_AT_START = 0.12  # of the retoucher's windows, which learn to clear the place that the object left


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
        if not schedule.steps:
            return keep(self.network.dit, self.work, stage)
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

    def polish(self, schedule: Schedule) -> None:
        """Teach the decoder the DiT's latents."""
        self._restore_vae()
        vae, denoised = self.network.vae, self._denoised() if schedule.steps else None

        def losses(batch: Batch) -> Named:
            first, later, weight, cells = self.examples.crops(batch, denoised)
            return _picture_losses(vae.paint(first, cells * vae.scale + vae.mean), later, weight)

        for encoding in (vae.shrink, vae.encoder):  # or weight decay would shrink them
            encoding.requires_grad_(False)
        fit(vae, losses, schedule, self.work, "polish", self._sample)

    def _drafts(self) -> tuple[Bank, Tensor]:
        """Every clip as the decoder leaves it, and its path.

        The tracks do not drift here: where a path and its real clip disagree, the best guess is a blur.
        """

        @torch.inference_mode()
        def draft(rows: slice) -> Stacks:
            torch.manual_seed(rows.start)
            xy = self.examples.tracks[rows].clone()
            xy[::2] = partial_tracks(xy[::2])
            videos = self.network.draft(self.examples.first[rows], self.examples.text(rows), xy, rows.start)
            return {"video": videos.cpu().numpy(), "path": path_of(xy).cpu().numpy()}

        self._restore_drafting()
        stacks = cached(self.work / "drafts", len(self._clips), draft)
        return bank(stacks["video"]), resident(stacks["path"])

    def retouch(self, schedule: Schedule) -> None:
        """Teach the retoucher to turn windows of the drafts into the real clips'."""
        if (retoucher := self.network.retoucher) is None:
            return
        rivals = nn.ModuleList([retoucher, critic := Critic()])
        if not schedule.steps:
            return keep(rivals, self.work, "retouch")
        (drafts, paths), text = self._drafts(), self.examples.text
        near = torch.exp(-(cell_centres(SIDE, SIDE, 1) - constant(*ANCHOR)).square().sum(-1) / (2 * 9**2))

        def losses(batch: Batch) -> Named:
            clip, following = batch.draw(len(drafts)), uniform(batch.size) > _AT_START
            frame = torch.where(following, 1, GRASPED + 1)
            frame += (uniform(batch.size) * (FRAMES - frame)).long()
            seen = windows(drafts, clip, frame, paths[clip], following)
            true = pictures(self.examples.video, clip, frame, seen.corner)
            if self.examples.symmetric:
                seen.views[1::2], true[1::2] = seen.views[1::2].flip(2), true[1::2].flip(2)
                seen.vectors[1::2, :, 0] *= -1
            painted, real = retoucher(seen, text(clip)), to_image(true)
            # A draft may hold the gripper at another angle, and be none the worse. Correcting that would teach a blur.
            unlike = (to_image(seen.views[..., :3]) - real).abs().mean(dim=(1, 2, 3), keepdim=True)
            weight = (unlike.mean() / (unlike + 1e-3)).square().clamp(max=1.5).lerp(constant(4), near)
            judged = -(-batch.size // 2)
            return _picture_losses(painted, real, weight) | critic.losses(painted[:judged], real[:judged])

        fit(rivals, losses, schedule, self.work, "retouch", self._sample)

    def _sample(self) -> Array:
        """The last two clips, which are held out, above their generated counterparts."""
        rows = slice(max(len(self._clips) - 2, 0), len(self._clips))
        generated = self.imagine(rows, guided=True).cpu().numpy()
        return np.concatenate(
            [np.concatenate(videos, axis=2) for videos in (self._clips.video[rows], generated)], axis=1
        )

    def _restore_drafting(self) -> None:
        restore(self.network.vae, self.work, "polish")
        restore(self.network.dit, self.work, "sparse")

    def finished(self) -> GeneratorNetwork:
        """The network with every stage's weights."""
        self._restore_drafting()
        if self.network.retoucher:
            restore(nn.ModuleList([self.network.retoucher, Critic()]), self.work, "retouch")
        restore(self.network.prior, self.work, "prior")
        return self.network.eval()

    def imagine(self, rows: slice, guided: bool) -> Tensor:
        """Generated counterparts of training clips, for the policy to learn from; from text alone unless `guided`."""
        torch.manual_seed(rows.start)
        xy = noisy_tracks(self.examples.tracks[rows]) if guided else None
        return self.network.generate(self.examples.first[rows], self.examples.text(rows), xy, seed=rows.start)
