"""The one training loop: seeded by step, saved as it goes, and exact when resumed."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import trange

from trajskill_core.compute import autocast, device
from trajskill_core.errors import InputError, TaskError
from trajskill_core.files import atomic

Losses = Callable[[np.random.Generator], dict[str, Tensor]]
"""Draws a batch and gives its named losses, which are summed."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float  # peak learning rate
    save_seconds: float = 60

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, and a linear fall over the second half."""
        return self.rate * min((step + 1) / 50, 1, 2 * (1 - step / self.steps))


class _Optimiser:
    """Muon for weight matrices and convolutions, AdamW for the rest."""

    def __init__(self, model: nn.Module) -> None:
        self.weights = [p for p in model.parameters() if p.ndim > 1 and min(len(p), p[0].numel()) >= 16]
        rest = [p for p in model.parameters() if not any(p is weight for weight in self.weights)]
        # torch's Muon takes matrices only, so it gets 2D views of the same memory.
        self.views = [weight.data.view(len(weight), -1) for weight in self.weights]
        self.parts: dict[str, torch.optim.Optimizer] = {
            "muon": torch.optim.Muon(self.views, weight_decay=0.03, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            "adam": torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True),
        }

    def step(self, rate: float) -> None:
        for weight, view in zip(self.weights, self.views, strict=True):
            view.grad = None if weight.grad is None else weight.grad.reshape(view.shape)
        for part in self.parts.values():
            part.param_groups[0]["lr"] = rate
            part.step()

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}/{index}/{key}": value.contiguous()
            for name, part in self.parts.items()
            for index, state in part.state_dict()["state"].items()
            for key, value in state.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, part in self.parts.items():
            saved = part.state_dict()
            for path, value in _within(tensors, name).items():
                index, key = path.split("/")
                saved["state"].setdefault(int(index), {})[key] = value
            part.load_state_dict(saved)


def _within(tensors: dict[str, Tensor], folder: str) -> dict[str, Tensor]:
    return {key.split("/", 1)[1]: value for key, value in tensors.items() if key.startswith(f"{folder}/")}


def restore(model: nn.Module, work: Path, stage: str) -> None:
    """Load what an earlier stage learned."""
    path = work / f"{stage}.safetensors"
    saved = load_file(path) if path.exists() else {}
    if not saved.get("finished"):
        raise InputError(f"{path} is missing or unfinished. Train the {stage} stage first.")
    model.to(device()).load_state_dict(_within(saved, "model"))


def fit(model: nn.Module, losses: Losses, schedule: Schedule, work: Path, stage: str) -> None:
    """Train `model`, carrying on from the stage's file in `work` if there is one."""
    path, first = work / f"{stage}.safetensors", 0
    optimiser = _Optimiser(model.to(device()).train())
    if path.exists():
        saved = load_file(path)
        model.load_state_dict(_within(saved, "model"))
        optimiser.restore(saved)
        first = int(saved["step"])
    means: dict[str, float] = {}
    saved_at = time.monotonic()
    bar = trange(first, schedule.steps, desc=stage, initial=first, total=schedule.steps, mininterval=5)
    for step in bar:
        rng = np.random.default_rng([zlib.crc32(stage.encode()), step])
        torch.manual_seed(rng.integers(2**31))
        model.zero_grad()
        with autocast():
            named = losses(rng)
        torch.stack(list(named.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
            raise TaskError(f"The {stage} stage met a non-finite loss at step {step}. Check the dataset for NaN.")
        optimiser.step(schedule.rate_at(step))
        means = {key: 0.98 * means.get(key, loss.item()) + 0.02 * loss.item() for key, loss in named.items()}
        bar.set_postfix(means, refresh=False)
        if step + 1 == schedule.steps or time.monotonic() - saved_at >= schedule.save_seconds:
            state = {f"model/{key}": value for key, value in model.state_dict().items()}
            state |= {"step": torch.tensor(step + 1), "finished": torch.tensor(step + 1 == schedule.steps)}
            with atomic(path) as partial:
                save_file(state | optimiser.tensors(), partial)
            saved_at = time.monotonic()
    model.eval()
