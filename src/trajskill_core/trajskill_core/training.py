"""The one training loop: seeded by step, saved as it goes, and exact when resumed."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import trange

from trajskill_core.arrays import Array
from trajskill_core.batches import Batch, Streamed
from trajskill_core.compute import autocast, device
from trajskill_core.curves import Curves
from trajskill_core.errors import InputError, TaskError
from trajskill_core.files import atomic
from trajskill_core.optimiser import Optimiser
from trajskill_core.stacks import release

Named = dict[str, Tensor]
Losses = Callable[[Batch], Named]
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
    parts: int = 0  # into which a batch is split, to save memory or to be shared; 0 is one for each process
    graphed: bool = True  # on one GPU, a step is recorded once and replayed

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, and a linear fall over the last two thirds."""
        return self.rate * min((step + 1) / 50, 1, 1.5 * (1 - step / self.steps))


class _Replayed:
    """A step as one CUDA graph: our networks are so small that launching their kernels would take most of the time."""

    def __init__(self, step: Callable[[], Named]) -> None:
        self._step, self._calls, self._stream, self._graph = step, 0, torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self) -> Named:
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


def _team() -> PartialState:
    """The processes that `accelerate launch` started, each on a GPU of its own; or else just this one."""
    return PartialState(cpu=device().type == "cpu")


def leads() -> bool:
    """Whether this process writes the results. Call it before anything is put on a GPU."""
    return bool(_team().is_main_process)


def _within(tensors: dict[str, Tensor], folder: str) -> dict[str, Tensor]:
    return {key.split("/", 1)[1]: value for key, value in tensors.items() if key.startswith(f"{folder}/")}


def is_finished(work: Path, stage: str) -> bool:
    path = work / f"{stage}.safetensors"
    return path.exists() and bool(safe_open(path, "pt").get_tensor("finished"))


def restore(model: nn.Module, work: Path, stage: str) -> None:
    """Load what an earlier stage learned."""
    path = work / f"{stage}.safetensors"
    if not is_finished(work, stage):
        raise InputError(f"{path} is missing or unfinished. Train the {stage} stage first.")
    model.to(device()).load_state_dict(_within(load_file(path), "model"))


def _learn(
    model: nn.Module, losses: Losses, schedule: Schedule, optimiser: Optimiser, seed: Callable[[int], None]
) -> Named:
    """One step. Each part of the batch has a seed of its own, so it matters little which process takes which."""
    team = _team()
    parts = schedule.parts or team.num_processes
    model.zero_grad()
    for part in range(team.process_index, parts, team.num_processes):
        seed(part)
        with autocast():
            named = losses(Batch(-(-schedule.batch // parts)))
        (torch.stack(list(named.values())).sum() / parts).backward()
    if team.num_processes > 1:
        gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
        total = reduce(nn.utils.parameters_to_vector(gradients), "sum").split([one.numel() for one in gradients])
        torch._foreach_copy_(gradients, [flat.view(one.shape) for flat, one in zip(total, gradients, strict=True)])
    norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
    return {name: loss.detach() for name, loss in named.items()} | {"norm": norm}


def fit(
    model: nn.Module,
    losses: Losses,
    schedule: Schedule,
    work: Path,
    stage: str,
    sample: Callable[[], Array] | None = None,
) -> None:
    """Train `model`, carrying on from the stage's file in `work` if there is one. `sample` gives a video to look at."""
    path, first, team = work / f"{stage}.safetensors", 0, _team()
    if (parts := schedule.parts or team.num_processes) % team.num_processes:
        raise InputError(f"{stage}.parts is {parts}, which {team.num_processes} processes cannot share. Change it.")
    optimiser = Optimiser(model.to(device()).train())
    if path.exists():
        saved = load_file(path)
        model.load_state_dict(_within(saved, "model"))
        optimiser.restore(_within(saved, "optimiser"))
        first = int(saved["step"])
    team.wait_for_everyone()
    replayed = device().type == "cuda" and parts == 1 and schedule.graphed and not Streamed.in_use
    step, curves = first, Curves(work.parent, stage, first) if team.is_main_process and schedule.steps else None

    def seed(part: int | str) -> None:
        torch.manual_seed(zlib.crc32(f"{stage} {step} {part}".encode()))

    def save(done: int) -> None:
        state = {f"model/{key}": value for key, value in model.state_dict().items()}
        state |= {f"optimiser/{key}": value for key, value in optimiser.tensors().items()}
        with atomic(path) as partial:
            save_file(state | {"step": torch.tensor(done), "finished": torch.tensor(done == schedule.steps)}, partial)

    def learn() -> Named:
        return _learn(model, losses, schedule, optimiser, (lambda _: None) if replayed else seed)

    torch.backends.cudnn.benchmark = True
    run, saved_at = _Replayed(learn) if replayed else learn, time.monotonic()
    bar = trange(
        first, schedule.steps, desc=stage, initial=first, total=schedule.steps, mininterval=5, disable=not curves
    )
    for step in bar:
        seed(0)
        optimiser.rate.fill_(schedule.rate_at(step))
        named = run()
        due = step + 1 == schedule.steps or time.monotonic() - saved_at >= schedule.save_seconds
        if due or step % _REPORT_EVERY == 0:  # reading a loss waits for the GPU
            if not named["norm"].isfinite():
                raise TaskError(f"The {stage} stage met a non-finite loss by step {step}. Lower {stage}.rate.")
            release()
            if curves:
                bar.set_postfix(curves.add("train", named, step), refresh=False)
        if due and curves:
            torch.manual_seed(0)
            with torch.no_grad(), autocast():
                curves.add("held out", losses(Batch(-(-schedule.batch // parts), validating=True)), step)
            if sample:
                curves.show(sample(), step)
            save(step + 1)
            saved_at = time.monotonic()
    if curves:
        curves.close()
    elif team.is_main_process:
        save(0)
    team.wait_for_everyone()
    model.eval().zero_grad()


def keep(model: nn.Module, work: Path, stage: str) -> None:
    """Finish a stage without a step, and so without its data."""
    fit(model, lambda _: {}, Schedule(0, 1, 0.0), work, stage)
