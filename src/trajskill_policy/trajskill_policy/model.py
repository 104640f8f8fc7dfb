"""Eq. 9: the camera image, the robot's state and the reference image in; a chunk of actions out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from trajskill_core.arrays import Array
from trajskill_core.camera import MODEL_SIZE, Camera, Frame, subsample
from trajskill_core.checkpoint import FRANKAS, Checkpoint
from trajskill_core.compute import device, tensor
from trajskill_core.errors import InputError, TaskError
from trajskill_core.robot import TOOL
from trajskill_core.timeline import FRAMES
from trajskill_policy import controller, locator
from trajskill_policy.config import PolicyConfig
from trajskill_policy.reference import Reader, reference_image

_LOST = 0.2
"""An estimate this far from the whole path is not the object; chasing it would send the arm roaming."""
_FIRST_LOOKS = 3


class Seen(Protocol):
    """All that the policy is told of the world at each step."""

    @property
    def frame(self) -> Frame: ...
    @property
    def state(self) -> Array: ...
    @property
    def holding(self) -> bool: ...


@dataclass(frozen=True)
class Plan:
    """What the reader takes from a video."""

    intent: int
    landmarks: Array  # (K, 3)
    path: Array  # (N, 3) of the tool; empty if it is not followed


class PolicyNetwork(nn.Module):
    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        self.reader, self.locator = Reader(config), locator.Locator(config)
        self.controller = controller.Controller(config)


class Policy:
    def __init__(self, checkpoint: Path, robots: Collection[str] = FRANKAS) -> None:
        files = Checkpoint.open(checkpoint, "policy", robots)
        self.network = files.load(lambda config: PolicyNetwork(PolicyConfig(**config)))
        self.identity, self._cameras = files.identity, files.card["camera_range"]

    def start(self, video: Array) -> "Attempt":
        """The agent that carries out a generated video."""
        if video.shape != (shape := (FRAMES, *MODEL_SIZE[::-1], 3)):
            raise InputError(f"The policy takes videos of shape {shape}, not {video.shape}. Use the generator's.")
        reference = reference_image(torch.tensor(video[None], device=device()), self.network.config)
        return Attempt(self.network, partial(self._read, reference))

    def check_camera(self, camera: Camera) -> None:
        """Refuse a camera unlike those in the training data."""
        vector, slack = camera.resized(MODEL_SIZE).to_vector(), np.repeat([3.0, 0.03], [4, 12])
        if not np.all((vector >= self._cameras["min"] - slack) & (vector <= self._cameras["max"] + slack)):
            raise InputError(
                "These weights were trained for another camera (see camera_range in policy.json). "
                "Place the camera as in training, train for this one, or use the geometric executor."
            )

    def _read(self, reference: Tensor, camera: Camera) -> Plan:
        self.check_camera(camera)
        intent, landmarks, waypoints = self.network.reader(
            reference, tensor(camera.resized(MODEL_SIZE).to_vector()[None])
        )
        path = controller.smooth_path(waypoints.points[0].cpu().numpy()) if waypoints else np.empty((0, 3))
        return Plan(int(intent.argmax()), landmarks.points[0].cpu().numpy(), path)


class Attempt:
    """One run of the policy. Between steps it remembers its plan and where it last saw each landmark."""

    def __init__(self, network: PolicyNetwork, read: Callable[[Camera], Plan]) -> None:
        self._network, self.read, self._steps = network, read, 0
        self.path, self.poses = np.empty((0, 3)), np.zeros((network.config.landmarks, 4))
        self.aim: Array | None = None  # a grasp to make instead of the located one

    @property
    def grasp(self) -> Array:
        """The tool pose that would grasp the object."""
        return self.poses[0]

    @torch.inference_mode()
    def __call__(self, seen: Seen) -> Array:
        tool = seen.state[TOOL]
        if not self._steps:
            plan = self.read(seen.frame.camera)
            self.path, self.poses[:, :3], self._intent = (
                plan.path,
                plan.landmarks,
                tensor(np.array([plan.intent])).long(),
            )
        if seen.holding:  # the hand may hide what it holds
            self.grasp[:3], self.aim = tool[:3], None
        for _ in range(1 if self._steps else _FIRST_LOOKS):
            self._locate(seen)
        self._steps += 1
        if len(self.path) and np.linalg.norm(self.path[:, :2] - self.grasp[:2], axis=1).min() > _LOST:
            raise TaskError("The object is not where the video shows it. Reset the scene to the demonstration's start.")
        points = np.vstack([tool, self.grasp if self.aim is None else self.aim, self.poses[1:]])
        given = controller.features(seen.state[None], points[1:2], self.path)
        out = self._network.controller(tensor(given), tensor(points[None, :, :3]), self._intent)[0].cpu().numpy()
        return np.hstack([tool + out[:, :4] * controller.STEP_SCALE, expit(out[:, 4:])])

    def _locate(self, seen: Seen) -> None:
        config, frame = self._network.config, seen.frame
        size = (config.picture[0], config.picture[1])
        arrays = {"colour": subsample(frame.colour, size), "camera": frame.camera.resized(size).to_vector()}
        arrays |= {"state": seen.state} | ({"depth_mm": subsample(frame.depth_mm, size)} if config.depth else {})
        frames = {name: tensor(values[None]) for name, values in arrays.items()}
        landmarks = torch.arange(config.landmarks, device=device())
        inputs = locator.crops(frames, 0 * landmarks, tensor(self.poses[:, :3]), config.crop)
        offset, turn = (out.cpu().numpy() for out in self._network.locator(*inputs, self._intent, landmarks))
        # Looks at what stays in place are averaged: the arm will come to hide it.
        self.poses[:, :3] += offset * np.where(config.still, 4 / (4 + self._steps), 1)[:, None]
        self.poses[:, 3] = np.arctan2(turn[:, 1], turn[:, 0]) / 2
