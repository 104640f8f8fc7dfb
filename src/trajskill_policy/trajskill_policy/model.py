"""Eq. 9: the camera image, the robot's state and the reference image in; a chunk of actions out."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from trajskill_core.arrays import Array
from trajskill_core.camera import MODEL_SIZE, Camera
from trajskill_core.checkpoint import Checkpoint
from trajskill_core.compute import tensor
from trajskill_core.errors import InputError, TaskError
from trajskill_core.robot import TOOL, Observation
from trajskill_core.timeline import FRAMES
from trajskill_policy import controller, locator
from trajskill_policy.reference import Reader, reference_image

_LOST = 0.2
"""An estimate this far from the whole path is not the object; chasing it would send the arm roaming."""


class PolicyNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.reader, self.locator, self.controller = Reader(), locator.Locator(), controller.Controller()


class Policy:
    def __init__(self, checkpoint: Path) -> None:
        files = Checkpoint.open(checkpoint, "policy")
        self.network = files.load(lambda config: PolicyNetwork(**config))
        self.identity, self._cameras = files.identity, files.card["camera_range"]

    def start(self, video: Array) -> "Attempt":
        """The agent that carries out a generated video."""
        if video.shape != (shape := (FRAMES, *MODEL_SIZE[::-1], 3)):
            raise InputError(f"The policy takes videos of shape {shape}, not {video.shape}. Use the generator's.")
        return Attempt(self, reference_image(video))

    def check_camera(self, camera: Camera) -> None:
        """Refuse a camera unlike those in the training data."""
        vector, low, high = camera.to_vector(), np.array(self._cameras["min"]), np.array(self._cameras["max"])
        slack = np.repeat([3.0, 0.03], [4, 12])
        if not np.all((vector >= low - slack) & (vector <= high + slack)):
            raise InputError(
                "These weights were trained for another camera (see camera_range in policy.json). "
                "Place the camera as in training, or train for this one."
            )


class Attempt:
    """One run of the policy. Between steps it remembers the path it read and where it last saw the object."""

    def __init__(self, policy: Policy, reference: Array) -> None:
        self._policy, self._reference = policy, reference
        self.path, self.grasp = np.empty((0, 3)), np.zeros(4)

    @torch.inference_mode()
    def __call__(self, seen: Observation) -> Array:
        network, frame, state = self._policy.network, seen.frame.at_model_size(), seen.state
        if not len(self.path):
            self._policy.check_camera(frame.camera)
            waypoints = network.reader(tensor(self._reference[None]), tensor(frame.camera.to_vector()[None]))[0]
            self.path = controller.smooth_path(waypoints[0].cpu().numpy())
            self.grasp[:3] = self.path[0]
        centre = state[TOOL][:3] if seen.holding else self.grasp[:3]  # the hand may hide what it holds
        crop, context = locator.crop(frame, centre, state[TOOL][:3]), locator.context(state, centre)
        offset, (cos, sin) = (
            out[0].cpu().numpy() for out in network.locator(tensor(crop[None]), tensor(context[None]))
        )
        self.grasp = np.append(centre + offset, np.arctan2(sin, cos) / 2)
        if np.linalg.norm(self.path[:, :2] - self.grasp[:2], axis=1).min() > _LOST:
            raise TaskError("The object is not where the video shows it. Reset the scene to the demonstration's start.")
        inputs = controller.features(state[None], self.grasp[None], self.path)
        return network.controller.actions(tensor(inputs), state[TOOL])
