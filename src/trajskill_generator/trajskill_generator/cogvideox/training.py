"""The adapter's two stages, dense flow and then sparse tracks, on cached latents and text features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from trajskill_core.arrays import Array
from trajskill_core.batches import Bank, Batch, Streamed, below, resident
from trajskill_core.clips import Clips, Flow, coarse_flows, keyframes
from trajskill_core.episodes import Dataset
from trajskill_core.stacks import Stacks, cached, one_by_one
from trajskill_core.training import Named, Schedule, fit, restore
from trajskill_generator.cogvideox.base import LENGTH
from trajskill_generator.cogvideox.model import Adapter
from trajskill_generator.config import STRIDE
from trajskill_generator.dit import compiled
from trajskill_generator.examples import noisy_tracks


def diffusion_loss(adapter: Adapter, clean: Tensor, start: Tensor, condition: Tensor, text: Tensor) -> Tensor:
    """The velocity's squared error, as CogVideoX was trained."""
    timestep = below(len(adapter.base.noise), len(clean))
    level, noise = (one[:, None, None, None, None] for one in (adapter.level(timestep), adapter.base.noise[timestep]))
    found = adapter(torch.lerp(clean, torch.randn_like(clean), level), timestep, start, condition, text)
    return ((found - clean) / noise).square().mean()


@dataclass
class AdapterTraining:
    network: Adapter
    dataset: Dataset
    clips: Clips
    work: Path

    def _video(self, index: int) -> Array:
        coarse = keyframes(self.dataset.episode(index))
        frames = np.interp(np.linspace(0, len(coarse) - 1, LENGTH), np.arange(len(coarse)), coarse).round().astype(int)
        return np.array(
            [
                cv2.resize(image, self.network.size, interpolation=cv2.INTER_AREA)
                for image in self.dataset.colour(index, frames)
            ]
        )

    def _stream(self, name: str, count: int, make: Callable[[int], Stacks]) -> dict[str, Bank]:
        """The GPU's memory is for the transformer."""
        return {
            key: Streamed(stack) for key, stack in cached(self.work / name, count, one_by_one(make), block=1).items()
        }

    @cached_property
    def _encoded(self) -> dict[str, Bank]:
        def encode(index: int) -> Stacks:
            video, generator = self._video(index), torch.Generator().manual_seed(index)
            latents = [self.network.base.encode(torch.from_numpy(part), generator) for part in (video, video[:1])]
            return {
                "first": video[0],
                "clean": latents[0].half().cpu().numpy(),
                "start": latents[1].half().cpu().numpy(),
            }

        return self._stream("latents", len(self.dataset), encode)

    def _fit(self, schedule: Schedule, stage: str, flows: Bank | None) -> None:
        adapter, base, encoded, tracks = self.network, self.network.base, self._encoded, resident(self.clips.tracks)
        sentences, which = np.unique(["", *self.dataset.tasks], return_inverse=True)
        embedded = cached(
            self.work / "text",
            len(sentences),
            lambda rows: {"text": base.embed(sentences[rows].tolist()).half().cpu().numpy()},
        )
        text, said = Streamed(embedded["text"]), resident(which[1:])

        def losses(batch: Batch) -> Named:
            index = batch.draw(len(tracks))
            flow = None if flows is None else flows[index].float()
            condition = adapter.condition(encoded["first"][index], noisy_tracks(tracks[index]), flow)
            words = text[said[index] * (below(10, batch.size) > 0)]  # a tenth have none, for guidance
            return {
                "latents": diffusion_loss(
                    adapter, encoded["clean"][index].float(), encoded["start"][index].float(), condition, words
                )
            }

        base.transformer.enable_gradient_checkpointing()
        with base.using(base.transformer), compiled(base.transformer):
            fit(adapter, losses, replace(schedule, graphed=False), self.work, stage)

    def dense(self, schedule: Schedule, make_flow: Callable[[], Flow], _workers: int) -> None:
        def measure(index: int) -> Stacks:
            return {"flow": coarse_flows(self._video(index), make_flow(), STRIDE)}

        self._fit(
            schedule, "dense", self._stream("flow", len(self.dataset), measure)["flow"] if schedule.steps else None
        )

    def sparse(self, schedule: Schedule) -> None:
        restore(self.network, self.work, "dense")
        self._fit(schedule, "sparse", None)

    def finished(self) -> Adapter:
        restore(self.network, self.work, "sparse")
        return self.network.eval()
