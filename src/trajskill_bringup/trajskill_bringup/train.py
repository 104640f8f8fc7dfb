"""`trajskill train`: every stage in order, each resuming where it stopped."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from trajskill_core import checkpoint
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips
from trajskill_core.episodes import Dataset
from trajskill_core.errors import InputError
from trajskill_core.files import write_json
from trajskill_core.training import Schedule
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.model import GeneratorNetwork
from trajskill_generator.training import GeneratorTraining
from trajskill_perception.flow import DenseFlow
from trajskill_policy.controller import STEP_SCALE
from trajskill_policy.model import PolicyNetwork
from trajskill_policy.training import PolicyTraining

SCHEDULES = {
    "vae": Schedule(3000, 32, 2e-3),
    "dense": Schedule(400, 8, 2e-3),
    "sparse": Schedule(7000, 8, 2e-3),
    "polish": Schedule(2000, 32, 2e-3),
    "prior": Schedule(1500, 32, 3e-3),
    "locator": Schedule(8000, 64, 3e-3),
    "controller": Schedule(12000, 512, 3e-3),
    "reader": Schedule(2000, 16, 3e-3),
    "adapt": Schedule(2500, 16, 2e-3),
}


def _claim(out: Path, settings: dict[str, object]) -> None:
    """Later stages cache what earlier ones give, so a folder serves one run only."""
    record = out / "work/settings.json"
    if record.exists() and json.loads(record.read_text()) != settings:
        raise InputError(f"{out} was begun with other settings ({record}). Repeat them, or choose another --out.")
    if not record.exists() and any(out.glob("*.safetensors")):
        raise InputError(f"{out} holds a checkpoint, which training would overwrite. Choose another --out.")
    write_json(record, settings)


def train(
    data: Path,
    out: Path,
    stages: Sequence[str] = (),
    scale: float = 1.0,
    config: GeneratorConfig | None = None,
    schedules: dict[str, Schedule] = SCHEDULES,
) -> None:
    """Train `stages`, or all of them and then write the checkpoint to `out`. `scale` multiplies every step count."""
    if unknown := set(stages) - set(schedules):
        raise InputError(f"Unknown stage {unknown.pop()!r}. The stages are {', '.join(schedules)}.")
    if not 0 < scale < float("inf"):
        raise InputError(f"--scale must be above 0, not {scale}.")
    dataset, work, config = Dataset(data), out / "work", config or GeneratorConfig()
    origin = json.loads((data / "meta/origin.json").read_text()) | {"episodes": len(dataset)}
    _claim(out, {"dataset": origin, "scale": scale, "config": asdict(config)})

    torch.manual_seed(0)
    generator_network, policy = GeneratorNetwork(config), PolicyTraining(PolicyNetwork(), dataset, work)
    clips = cache(lambda: Clips.of(dataset, work))
    generator = cache(lambda: GeneratorTraining(generator_network, clips(), dataset.tasks, work, DenseFlow()))

    def adapt(schedule: Schedule) -> None:
        generator().finished()
        policy.adapt(schedule, clips(), generator().imagine)

    runners: dict[str, Callable[[Schedule], None]] = {
        "vae": lambda schedule: generator().vae(schedule),
        "dense": lambda schedule: generator().dense(schedule),
        "sparse": lambda schedule: generator().sparse(schedule),
        "polish": lambda schedule: generator().polish(schedule),
        "prior": lambda schedule: generator().prior(schedule),
        "locator": policy.locator,
        "controller": policy.controller,
        "reader": lambda schedule: policy.reader(schedule, clips()),
        "adapt": adapt,
    }
    scaled = {name: replace(plan, steps=max(1, round(plan.steps * scale))) for name, plan in schedules.items()}
    for name, schedule in scaled.items():
        if name in stages or not stages:
            runners[name](schedule)
    if stages:
        return

    cameras = np.array(clips().camera, dtype=float)
    description = {
        "data": "simulated",
        "dataset": origin,
        "command": f"trajskill dataset DATA --episodes {len(dataset)} --seed {origin['first_seed']} && "
        f"trajskill train DATA --out OUT --scale {scale:g}",
        "schedules": {name: [plan.steps, plan.batch, plan.rate] for name, plan in scaled.items()},
        "image_size": MODEL_SIZE,
        "camera_range": {"min": cameras.min(axis=0).round(4).tolist(), "max": cameras.max(axis=0).round(4).tolist()},
    }
    latents = {"normalisation": "images from -1 to 1; latents by the vae.mean and vae.scale tensors"}
    checkpoint.save(out, "generator", generator().finished(), {"config": asdict(config)} | latents | description)
    actions = {"normalisation": {"setpoint_from_tool": STEP_SCALE.tolist()}}
    checkpoint.save(out, "policy", policy.finished(), {"config": {}} | actions | description)
    print(f"Checkpoint written to {out}.")
