"""Diffusion Policy (Chi et al., 2023) at the sizes that LeRobot 0.7 takes by default, for one camera."""

from collections.abc import Callable
from itertools import pairwise

import torch
from diffusers import DDPMScheduler
from diffusers.models.embeddings import get_timestep_embedding
from torch import Tensor, nn
from transformers import ResNetConfig, ResNetModel

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.compute import autocast, cell_centres, device, fastest_precision
from trajskill_core.robot import ACTION_NAMES, STATE_NAMES

_WIDTHS, _KEYPOINTS, _TIME = (512, 1024, 2048), 32, 128
_LOOKS, _HORIZON, _STEPS = 2, 64, 100
_GIVEN = _TIME + _LOOKS * (2 * _KEYPOINTS + len(STATE_NAMES))


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv1d(inputs, outputs, 5, padding=2), nn.GroupNorm(8, outputs), nn.Mish())


class _Block(nn.Module):
    """Residual, and scaled and shifted by what is given."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = _convolution(inputs, outputs), _convolution(outputs, outputs)
        self.film = nn.Sequential(nn.Mish(), nn.Linear(_GIVEN, 2 * outputs))
        self.skip = nn.Identity() if inputs == outputs else nn.Conv1d(inputs, outputs, 1)

    def forward(self, features: Tensor, given: Tensor) -> Tensor:
        scale, shift = self.film(given)[..., None].chunk(2, dim=1)
        return self.second(scale * self.first(features) + shift) + self.skip(features)


class _Level(nn.Module):
    def __init__(self, inputs: int, outputs: int, resize: nn.Module | None = None) -> None:
        super().__init__()
        self.first, self.second, self.resize = (
            _Block(inputs, outputs),
            _Block(outputs, outputs),
            resize or nn.Identity(),
        )

    def forward(self, features: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        """Its features, before and after resizing."""
        features = self.second(self.first(features, given), given)
        return features, self.resize(features)


class DiffusionPolicy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = ResNetModel(ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]))
        self.heat, self.look = nn.Conv2d(512, _KEYPOINTS, 1), nn.Linear(2 * _KEYPOINTS, 2 * _KEYPOINTS)
        self.time = nn.Sequential(nn.Linear(_TIME, 4 * _TIME), nn.Mish(), nn.Linear(4 * _TIME, _TIME))
        self.down = nn.ModuleList(
            _Level(narrow, wide, None if wide == _WIDTHS[-1] else nn.Conv1d(wide, wide, 3, 2, 1))
            for narrow, wide in pairwise((len(ACTION_NAMES), *_WIDTHS))
        )
        self.middle = _Level(_WIDTHS[-1], _WIDTHS[-1])
        self.up = nn.ModuleList(
            _Level(2 * wide, narrow, nn.ConvTranspose1d(narrow, narrow, 4, 2, 1))
            for wide, narrow in pairwise(_WIDTHS[::-1])
        )
        self.out = nn.Sequential(_convolution(_WIDTHS[0], _WIDTHS[0]), nn.Conv1d(_WIDTHS[0], len(ACTION_NAMES), 1))
        self.scheduler = DDPMScheduler(_STEPS, beta_schedule="squaredcos_cap_v2")

    def _noise(self, features: Tensor, given: Tensor) -> Tensor:
        skipped = []
        for level in self.down:
            before, features = level(features, given)
            skipped.append(before)
        features = self.middle(features, given)[1]
        for level in self.up:
            features = level(torch.cat([features, skipped.pop()], dim=1), given)[1]
        return self.out(features)

    def forward(self, images: Tensor, states: Tensor) -> Tensor:
        """A chunk of actions, from the last two images and states."""
        heat = self.heat(self.resnet(images).last_hidden_state)
        points = heat.flatten(2).softmax(-1) @ cell_centres(heat.shape[2], heat.shape[3], 1).flatten(0, 1)
        seen = torch.cat([self.look(points.flatten(1)).relu(), states], dim=1).view(1, -1)
        actions = torch.randn(1, len(ACTION_NAMES), _HORIZON, device=device())
        for step in self.scheduler.timesteps:
            given = torch.cat([self.time(get_timestep_embedding(step[None].to(device()), _TIME)), seen], dim=1)
            actions = self.scheduler.step(self._noise(actions, given).float(), step, actions).prev_sample
        return actions[0].T


def one_step() -> Callable[[], Tensor]:
    """On pictures of our policy's size, and at our precision."""
    policy = DiffusionPolicy().to(device(), fastest_precision()).eval()
    images, states = torch.rand(_LOOKS, 3, *MODEL_SIZE[::-1]), torch.rand(_LOOKS, len(STATE_NAMES))

    @torch.inference_mode()
    def step() -> Tensor:
        with autocast():
            return policy(images.to(device()), states.to(device())).cpu()

    return step
