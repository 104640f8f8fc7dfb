"""The policy's training stages. Each part learns from labels, so none waits for another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trajskill_core.batches import Bank, Batch, bank, below, normal, resident, uniform, window_pixels
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips, stills
from trajskill_core.compute import cell_centres, constant, full_precision
from trajskill_core.episodes import Dataset
from trajskill_core.robot import TOOL
from trajskill_core.stacks import Stacks, cached
from trajskill_core.training import Named, Schedule, fit, keep
from trajskill_policy import controller, geometry, locator
from trajskill_policy.config import PolicyConfig
from trajskill_policy.model import PolicyNetwork
from trajskill_policy.reference import CELL, Sightings, in_windows, reference_image

Videos = Callable[[slice], Tensor]
"""Gives the uint8 videos of some clips."""
_STEP_COLUMNS = ("given", "points", "intent", "target")
_STILLS = 4000  # frames for the locator, at 8 to 32 an episode


def _mirror(camera: Tensor) -> Tensor:
    """The camera vectors whose pictures are the left-right flips of a world mirrored in y."""
    signs = constant(1, 1, -1, 1, -1, 1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1)
    return camera * signs + constant(0, 0, MODEL_SIZE[0] - 1, *[0] * 13)


def _sighting_losses(name: str, found: Sightings, points: Tensor, camera: Tensor) -> Named:
    with full_precision():
        pixels, _ = geometry.project(points, camera)
    cells = cell_centres(MODEL_SIZE[1] // CELL, MODEL_SIZE[0] // CELL, CELL).flatten(0, 1)
    target = (-(cells - pixels[:, :, None]).square().sum(-1) / (2 * 5**2)).softmax(-1)
    return {
        f"{name} cells": -(target * found.log_weights).sum(-1).mean(),
        f"{name} px": functional.smooth_l1_loss(found.pixels, pixels, beta=0.5) / 2,
        f"{name} cm": functional.smooth_l1_loss(100 * found.points, 100 * points, beta=0.3),
    }


def _steps(config: PolicyConfig, dataset: Dataset, rows: slice) -> Stacks:
    """The controller's inputs and targets at every frame of some episodes."""
    columns = []
    for index in range(rows.start, rows.stop):
        episode = dataset.episode(index)
        path = controller.smooth_path(episode.path[0].reshape(-1, 3)) if config.follows_path else np.empty((0, 3))
        jitter = np.random.default_rng(index).normal(0, [0.001, 0.001, 0.001, 0.02], (len(episode), 4))
        ahead = np.minimum(np.arange(len(episode))[:, None] + np.arange(config.chunk), len(episode) - 1)
        chunks, tool = episode.action[ahead], episode.state[:, None, TOOL]
        chunks[..., :4] = (chunks[..., :4] - tool) / controller.STEP_SCALE
        given = controller.features(episode.state, episode.poses[:, 0] + jitter, path)
        columns.append((given, np.hstack([tool, episode.poses])[..., :3], episode.intent[:, 0].astype(int), chunks))
    return dict(zip(_STEP_COLUMNS, map(np.concatenate, zip(*columns, strict=True)), strict=True))


@dataclass
class PolicyTraining:
    network: PolicyNetwork
    work: Path
    symmetric: bool  # the cell is its own mirror image, so half of every batch is mirrored
    workers: int = 1

    def reader(self, schedule: Schedule, stage: str, clips: Clips, sources: dict[str, Videos]) -> None:
        """Each source of videos gives an equal part of every batch."""
        if not schedule.steps:
            return keep(self.network.reader, self.work, stage)
        config = self.network.config

        def references(name: str) -> Bank:
            def make(rows: slice) -> Stacks:
                return {"image": reference_image(sources[name](rows), config).cpu().numpy()}

            return bank(cached(self.work / f"references-{name}", len(clips), make)["image"])

        images = [references(name) for name in sources]
        cameras, intents = resident(clips.camera), resident(clips.intent)
        every_point = torch.cat([resident(clips.landmarks), in_windows(resident(clips.tool))], dim=1)
        layers, height, width = images[0].shape[1:4]

        def losses(batch: Batch) -> Named:
            index = batch.draw(len(clips), len(images), -(-batch.size // len(images)))
            image = torch.cat([source[rows] for source, rows in zip(images, index, strict=True)])
            index = index.flatten()
            camera, points, shift = cameras[index], every_point[index], below(9, len(index), 2) - 4
            if self.symmetric:
                image[1::2], camera[1::2] = image[1::2].flip(3), _mirror(camera[1::2])
                points[1::2, :, 1] *= -1
            rows, columns = window_pixels(shift, (width, height), (width, height))
            each = torch.arange(len(index) * layers, device=index.device).view(-1, layers, 1, 1)
            image = image.flatten(0, 1)[each, rows[:, None], columns[:, None]] + 2 * normal(
                len(index), 1, height, width, 3
            )
            camera[:, 2:4] -= config.shrink * shift
            reading, (landmarks, path) = self.network.reader(image, camera), points.tensor_split([config.landmarks], 1)
            named = _sighting_losses("landmark", reading.landmarks, landmarks, camera)
            named |= _sighting_losses("tool", reading.waypoints, path, camera) if reading.waypoints else {}
            return named | {"intent": functional.cross_entropy(reading.intent, intents[index])}

        fit(self.network.reader, losses, schedule, self.work, stage)

    def locator(self, schedule: Schedule, stage: str, datasets: Sequence[Dataset]) -> None:
        """Each dataset gives an equal part of every batch."""
        if not schedule.steps:
            return keep(self.network.locator, self.work, stage)
        config, count = self.network.config, int(np.clip(_STILLS // len(datasets[0]), 8, 32))
        size = (config.picture[0], config.picture[1])
        stacks = [stills(one, self.work / f"stills-{n}", count, size, self.workers) for n, one in enumerate(datasets)]
        sources = [{name: bank(stack) for name, stack in one.items()} for one in stacks]

        def examples(batch: Batch, frames: dict[str, Bank]) -> tuple[Tensor, ...]:
            part = -(-batch.size // len(sources))
            index = count * batch.draw(len(frames["state"]) // count, part) + below(count, part)
            landmark = below(config.landmarks, part)
            pose, spread = frames["poses"][index, landmark], 0.002 * 15 ** uniform(part, 1)
            centre = frames["before"][index, landmark] + (normal(part, 3) * spread).clamp(-0.06, 0.06)
            centre[:, 2] += 0.1 * uniform(part) * (uniform(part) < 0.04)  # as if it had just fallen from there
            if not config.depth:  # how far away it is will be the reader's worst guess
                away = functional.normalize(centre - geometry.position(frames["camera"][index])[:, 0])
                centre += 0.03 * away * normal(part, 1) * uniform(part, 1)
            yaw = torch.stack([torch.cos(2 * pose[:, 3]), torch.sin(2 * pose[:, 3])], dim=1)
            inputs = locator.crops(frames, index, centre, config.crop)
            return *inputs, frames["intent"][index], landmark, pose[:, :3] - centre, yaw

        def losses(batch: Batch) -> Named:
            columns = zip(*(examples(batch, frames) for frames in sources), strict=True)
            crops, contexts, intent, landmark, offset, yaw = map(torch.cat, columns)
            if self.symmetric:
                crops[1::2] = crops[1::2].flip(2)
                sideways = [(contexts, column) for column in locator.SIDEWAYS_CONTEXT]
                for values, column in ((crops, locator.SIDEWAYS_CHANNEL), (offset, 1), (yaw, 1), *sideways):
                    values[1::2, ..., column] *= -1
            noisy = crops if config.depth else crops[..., :3]
            noisy += 0.06 * normal(*noisy.shape) * uniform(len(crops), 1, 1, noisy.shape[-1])
            found, found_yaw = self.network.locator(crops, contexts, intent, landmark)
            return {
                "cm": functional.smooth_l1_loss(100 * found, 100 * offset, beta=0.1),
                "yaw": functional.smooth_l1_loss(found_yaw, yaw, beta=0.1),
            }

        fit(self.network.locator, losses, schedule, self.work, stage)

    def controller(self, schedule: Schedule, stage: str, datasets: Sequence[Dataset]) -> None:
        """Every frame of every dataset is as likely as any other."""
        if not schedule.steps:
            return keep(self.network.controller, self.work, stage)
        config, sources = self.network.config, []
        for number, dataset in enumerate(datasets):
            starts, make = [0, *accumulate(dataset.lengths)], partial(_steps, config, dataset)
            stacks = cached(self.work / f"steps-{number}", len(dataset), make, starts=starts)
            sources.append((starts, [bank(stacks[name]) for name in _STEP_COLUMNS]))
        urgency, total = constant(*0.3 ** np.arange(config.chunk))[:, None], sum(starts[-1] for starts, _ in sources)

        def examples(batch: Batch, starts: list[int], columns: list[Bank]) -> list[Tensor]:
            among = batch.episodes(len(starts) - 1)
            first, end = starts[among.start], starts[among.stop]
            index = first + below(end - first, -(-batch.size * starts[-1] // total))
            return [column[index] for column in columns]

        def losses(batch: Batch) -> Named:
            given, points, intent, target = map(
                torch.cat, zip(*(examples(batch, *one) for one in sources), strict=True)
            )
            error = normal(*points.shape) * constant(0, *config.jitter)[:, None] * 2 * uniform(len(points), 1, 1)
            with full_precision():
                out = self.network.controller(given, points + error, intent)
            moves = functional.smooth_l1_loss(out[..., :4], target[..., :4], reduction="none", beta=0.02)
            flags = functional.binary_cross_entropy_with_logits(out[..., 4:], target[..., 4:], reduction="none")
            return {"moves": 10 * (moves * urgency).mean(), "flags": 3 * (flags * urgency).mean()}

        fit(self.network.controller, losses, schedule, self.work, stage)
