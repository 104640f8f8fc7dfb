"""The policy's training stages. Each part learns from labels, so none waits for another."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trajskill_core.arrays import Array, limit_norm
from trajskill_core.camera import MODEL_SIZE, Camera, Frame
from trajskill_core.clips import Clips, cached
from trajskill_core.compute import cell_centres, full_precision, tensor
from trajskill_core.episodes import Dataset
from trajskill_core.robot import CLOSED, TOOL
from trajskill_core.training import Schedule, fit, restore
from trajskill_policy import controller, locator
from trajskill_policy.model import PolicyNetwork
from trajskill_policy.reference import WINDOWS, reference_image

_FRAMES_PER_EPISODE = 18


def _mirror(camera: Array) -> Array:
    """The camera vector whose pictures are the left-right flips of a world mirrored in y."""
    pose = camera[4:].reshape(3, 4) * [[1], [-1], [1]] * [-1, 1, 1, 1]
    return np.concatenate([[*camera[:2], MODEL_SIZE[0] - 1 - camera[2], camera[3]], pose.ravel()])


@dataclass
class PolicyTraining:
    network: PolicyNetwork
    dataset: Dataset
    work: Path

    def reader(self, schedule: Schedule, clips: Clips) -> None:
        """On true videos."""
        self._fit_reader(schedule, clips, "reader", [self._references("true", clips, clips.video.__getitem__)])

    def adapt(self, schedule: Schedule, clips: Clips, imagine: Callable[[int], Array]) -> None:
        """The reader again, with three generated videos to each true one."""
        restore(self.network.reader, self.work, "reader")
        true, generated = (
            self._references("true", clips, clips.video.__getitem__),
            self._references("generated", clips, imagine),
        )
        self._fit_reader(schedule, clips, "adapt", [true, generated, generated, generated])

    def _references(self, name: str, clips: Clips, video: Callable[[int], Array]) -> Array:
        return cached(self.work / f"references-{name}", len(clips), lambda i: {"image": reference_image(video(i))})[
            "image"
        ]

    def _fit_reader(self, schedule: Schedule, clips: Clips, stage: str, sources: list[Array]) -> None:
        def example(rng: np.random.Generator) -> tuple[Array, ...]:
            index = rng.integers(len(clips))
            image, camera = sources[rng.integers(len(sources))][index], np.array(clips.camera[index])
            path = clips.tool[index][WINDOWS].mean(axis=1)
            if rng.random() < 0.5:
                image, camera, path = image[:, :, ::-1], _mirror(camera), path * [1, -1, 1]
            shift = rng.integers(-3, 4, 2)
            camera[2:4] += 2 * shift
            return np.roll(image, shift, axis=(2, 1)), camera, path, Camera.from_vector(camera).project(path)

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            image, camera, path, pixels = _batch(example, rng, schedule.batch)
            waypoints, found, log_weights = self.network.reader(image, camera)
            cells = cell_centres(MODEL_SIZE[1] // 8, MODEL_SIZE[0] // 8, 8).flatten(0, 1)
            target = (-(cells - pixels[:, :, None]).square().sum(-1) / (2 * 5**2)).softmax(-1)
            return {
                "cells": -(target * log_weights).sum(-1).mean(),
                "pixels": functional.smooth_l1_loss(found, pixels, beta=0.5) / 2,
                "cm": functional.smooth_l1_loss(100 * waypoints, 100 * path, beta=0.3),
            }

        fit(self.network.reader, losses, schedule, self.work, stage)

    def _pick_frames(self, index: int) -> dict[str, Array]:
        """Frames of one episode, mostly from before the grasp, where precision counts."""
        episode = self.dataset.episode(index)
        closed = episode.state[:, CLOSED] > 0
        weight = np.where(closed | (np.arange(len(episode)) > np.flatnonzero(closed)[-1]), 1.0, 2.5)
        frames = np.random.default_rng(index).choice(len(episode), _FRAMES_PER_EPISODE, False, weight / weight.sum())
        return {
            "colour": self.dataset.colour(index, frames),
            "depth_mm": self.dataset.depth_mm(index, frames),
            "camera": episode.camera[0],
            "state": episode.state[frames],
            "grasp": episode.grasp[frames],
            "before": episode.grasp[np.maximum(frames - 1, 0), :3],
        }

    def locator(self, schedule: Schedule) -> None:
        stacks = cached(self.work / "frames", len(self.dataset), self._pick_frames)
        data = {name: np.asarray(stack) for name, stack in stacks.items()}

        def example(rng: np.random.Generator) -> tuple[Array, ...]:
            at = rng.integers(len(self.dataset)), rng.integers(_FRAMES_PER_EPISODE)
            state, grasp = data["state"][at], data["grasp"][at]
            spread = (0.003, 0.006, 0.015, 0.03)[rng.integers(4)]
            centre = data["before"][at] + limit_norm(rng.normal(0, spread, 3) * [1, 1, 0.4], 0.06)
            if rng.random() < 0.04:  # as if it had just fallen from there
                centre[2] += rng.uniform(0, 0.1)
            frame = Frame(data["colour"][at], data["depth_mm"][at], Camera.from_vector(data["camera"][at[0]]))
            crop, angle = locator.crop(frame, centre, state[TOOL][:3]), 2 * grasp[3]
            return crop, locator.context(state, centre), grasp[:3] - centre, np.array([np.cos(angle), np.sin(angle)])

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            crops, contexts, offset, yaw = _batch(example, rng, schedule.batch)
            crops[1::2] = crops[1::2].flip(2)  # the cell is symmetric in y
            for values, column in ((crops, 4), (contexts, 1), (contexts, 4), (offset, 1), (yaw, 1)):
                values[1::2, ..., column] *= -1
            crops += 0.04 * torch.randn_like(crops[0]) * torch.rand_like(crops[:, :1, :1])
            found, found_yaw = self.network.locator(crops, contexts)
            return {
                "cm": functional.smooth_l1_loss(100 * found, 100 * offset, beta=0.1),
                "yaw": functional.smooth_l1_loss(found_yaw, yaw, beta=0.1),
            }

        fit(self.network.locator, losses, schedule, self.work, "locator")

    def controller(self, schedule: Schedule) -> None:
        inputs, targets = [], []
        for index in range(len(self.dataset)):
            episode = self.dataset.episode(index)
            path = controller.smooth_path(episode.path[0].reshape(-1, 3))
            jitter = np.random.default_rng(index).normal(0, [0.001, 0.001, 0.001, 0.02], episode.grasp.shape)
            inputs.append(controller.features(episode.state, episode.grasp + jitter, path))
            chunks = episode.action[
                np.minimum(np.arange(len(episode))[:, None] + np.arange(controller.CHUNK), len(episode) - 1)
            ]
            chunks[..., :4] = (chunks[..., :4] - episode.state[:, None, TOOL]) / controller.STEP_SCALE
            targets.append(chunks)
        every_input, every_target = tensor(np.concatenate(inputs)), tensor(np.concatenate(targets))
        urgency = tensor(0.3 ** np.arange(controller.CHUNK))[:, None]

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            index = rng.integers(len(every_input), size=schedule.batch)
            with full_precision():
                out, target = self.network.controller(every_input[index]), every_target[index]
            steps = functional.smooth_l1_loss(out[..., :4], target[..., :4], reduction="none", beta=0.02)
            flags = functional.binary_cross_entropy_with_logits(out[..., 4:], target[..., 4:], reduction="none")
            return {"steps": 10 * (steps * urgency).mean(), "flags": 3 * (flags * urgency).mean()}

        fit(self.network.controller, losses, schedule, self.work, "controller")

    def finished(self) -> PolicyNetwork:
        """The network with every stage's weights."""
        restore(self.network.reader, self.work, "adapt")
        restore(self.network.locator, self.work, "locator")
        restore(self.network.controller, self.work, "controller")
        return self.network.eval()


def _batch(
    example: Callable[[np.random.Generator], tuple[Array, ...]], rng: np.random.Generator, size: int
) -> list[Tensor]:
    return [tensor(np.array(column)) for column in zip(*(example(rng) for _ in range(size)), strict=True)]
