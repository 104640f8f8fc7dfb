"""The one training loop: seeded by step, saved as it goes, and exact when resumed."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import trange

from trajskill_core.compute import autocast, device
from trajskill_core.errors import InputError, TaskError
from trajskill_core.files import atomic
from trajskill_core.optimiser import Optimiser

Losses = Callable[[], dict[str, Tensor]]
"""Draws a batch and gives its named losses, which are summed.

On a GPU it is recorded once and replayed, so it must draw with torch's generator and never leave the device.
"""
_WARM_UP = 3
_REPORT_EVERY = 20


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float  # peak learning rate
    save_seconds: float = 60.0

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, and a linear fall over the last two thirds."""
        return self.rate * min((step + 1) / 50, 1, 1.5 * (1 - step / self.steps))


class _Replayed:
    """A step as one CUDA graph: our networks are so small that launching their kernels would take most of the time."""

    def __init__(self, step: Losses) -> None:
        self._step, self._calls, self._stream, self._graph = step, 0, torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self) -> dict[str, Tensor]:
        self._calls += 1
        if self._calls <= _WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._outputs = self._step()
            torch.cuda.synchronize()
            return self._outputs
        if self._calls == _WARM_UP + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._outputs = self._step()
        self._graph.replay()
        return self._outputs


def _within(tensors: dict[str, Tensor], folder: str) -> dict[str, Tensor]:
    return {key.split("/", 1)[1]: value for key, value in tensors.items() if key.startswith(f"{folder}/")}


def is_finished(work: Path, stage: str) -> bool:
    path = work / f"{stage}.safetensors"
    return path.exists() and bool(load_file(path)["finished"])


def restore(model: nn.Module, work: Path, stage: str) -> None:
    """Load what an earlier stage learned."""
    path = work / f"{stage}.safetensors"
    if not is_finished(work, stage):
        raise InputError(f"{path} is missing or unfinished. Train the {stage} stage first.")
    model.to(device()).load_state_dict(_within(load_file(path), "model"))


def fit(model: nn.Module, losses: Losses, schedule: Schedule, work: Path, stage: str) -> None:
    """Train `model`, carrying on from the stage's file in `work` if there is one."""
    path, first = work / f"{stage}.safetensors", 0
    optimiser = Optimiser(model.to(device()).train())
    if path.exists():
        saved = load_file(path)
        model.load_state_dict(_within(saved, "model"))
        optimiser.restore(_within(saved, "optimiser"))
        first = int(saved["step"])

    def learn() -> dict[str, Tensor]:
        model.zero_grad()
        with autocast():
            named = losses()
        torch.stack(list(named.values())).sum().backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        return {name: loss.detach() for name, loss in named.items()} | {"norm": norm}

    def save(done: int) -> None:
        state = {f"model/{key}": value for key, value in model.state_dict().items()}
        state |= {f"optimiser/{key}": value for key, value in optimiser.tensors().items()}
        with atomic(path) as partial:
            save_file(state | {"step": torch.tensor(done), "finished": torch.tensor(done == schedule.steps)}, partial)

    torch.backends.cudnn.benchmark = True
    run, saved_at = _Replayed(learn) if device().type == "cuda" else learn, time.monotonic()
    means: dict[str, float] = {}
    bar = trange(first, schedule.steps, desc=stage, initial=first, total=schedule.steps, mininterval=5)
    for step in bar:
        torch.manual_seed(zlib.crc32(f"{stage} {step}".encode()))
        optimiser.rate.fill_(schedule.rate_at(step))
        named = run()
        due = step + 1 == schedule.steps or time.monotonic() - saved_at >= schedule.save_seconds
        if due or step % _REPORT_EVERY == 0:  # reading a loss waits for the GPU
            if not named["norm"].isfinite():
                raise TaskError(f"The {stage} stage met a non-finite loss by step {step}. Check the dataset for NaN.")
            means = {key: 0.8 * means.get(key, value.item()) + 0.2 * value.item() for key, value in named.items()}
            bar.set_postfix(means, refresh=False)
        if due:
            save(step + 1)
            saved_at = time.monotonic()
    if not schedule.steps:
        save(0)
    model.eval().zero_grad()
