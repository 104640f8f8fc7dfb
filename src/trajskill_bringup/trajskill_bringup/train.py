"""`trajskill train`: every stage in order, each resuming where it stopped."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from trajskill_bringup.recipes import RECIPES, STAGES, Recipe
from trajskill_core import checkpoint
from trajskill_core.batches import resident
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips
from trajskill_core.episodes import Dataset
from trajskill_core.errors import InputError
from trajskill_core.files import write_json
from trajskill_core.training import is_finished, restore
from trajskill_generator.model import GeneratorNetwork
from trajskill_generator.training import GeneratorTraining
from trajskill_perception.flow import DenseFlow
from trajskill_policy.controller import STEP_SCALE
from trajskill_policy.model import PolicyNetwork
from trajskill_policy.training import PolicyTraining, Videos


class Stages:
    """One method per name in `STAGES`."""

    def __init__(self, dataset: Dataset, first_seed: int, recipe: Recipe, work: Path, workers: int) -> None:
        self.dataset, self.first_seed, self.recipe, self.work, self.workers = dataset, first_seed, recipe, work, workers
        torch.manual_seed(0)
        self._generator, self.network = GeneratorNetwork(recipe.generator), PolicyNetwork(recipe.policy)
        self.policy = PolicyTraining(self.network, work, recipe.symmetric, workers)

    @cached_property
    def clips(self) -> Clips:
        return Clips.of(self.dataset, self.work, self.workers)

    @cached_property
    def generator(self) -> GeneratorTraining:
        return GeneratorTraining(self._generator, self.clips, self.dataset.tasks, self.work, self.recipe.symmetric)

    def _with_practice(self) -> list[Dataset]:
        if not self.recipe.practice:
            return [self.dataset]
        from trajskill_bringup.datasets.practice import practise

        return [
            self.dataset,
            practise(self.work, self.recipe.policy, self.first_seed, self.recipe.practice, self.workers),
        ]

    def _true_videos(self) -> dict[str, Videos]:
        return {"true": lambda rows: resident(self.clips.video[rows])}

    def vae(self) -> None:
        self.generator.vae(self.recipe.vae)

    def dense(self) -> None:
        self.generator.dense(self.recipe.dense, DenseFlow, self.workers)

    def sparse(self) -> None:
        self.generator.sparse(self.recipe.sparse)

    def polish(self) -> None:
        self.generator.polish(self.recipe.polish)

    def prior(self) -> None:
        self.generator.prior(self.recipe.prior)

    def locator(self) -> None:
        self.policy.locator(self.recipe.locator, "locator", [self.dataset])

    def controller(self) -> None:
        self.policy.controller(self.recipe.controller, "controller", [self.dataset])

    def relocate(self) -> None:
        if self.recipe.relocate.steps:
            restore(self.network.locator, self.work, "locator")
            self.policy.locator(self.recipe.relocate, "relocate", self._with_practice())

    def recontrol(self) -> None:
        if self.recipe.recontrol.steps:
            restore(self.network.controller, self.work, "controller")
            self.policy.controller(self.recipe.recontrol, "recontrol", self._with_practice())

    def reader(self) -> None:
        self.policy.reader(self.recipe.reader, "reader", self.clips, self._true_videos())

    def adapt(self) -> None:
        self.generator.finished()
        restore(self.network.reader, self.work, "reader")
        sources = self._true_videos() | {"generated": partial(self.generator.imagine, guided=True)}
        if self.recipe.unguided:
            sources["unguided"] = partial(self.generator.imagine, guided=False)
        self.policy.reader(self.recipe.adapt, "adapt", self.clips, sources)

    def save(self, out: Path, description: dict[str, Any]) -> None:
        recipe, cameras = self.recipe, self.clips.camera.astype(float)
        restore(self.network.reader, self.work, "adapt")
        restore(self.network.locator, self.work, "relocate" if recipe.relocate.steps else "locator")
        restore(self.network.controller, self.work, "recontrol" if recipe.recontrol.steps else "controller")
        plans = {name: getattr(recipe, name) for name in STAGES}
        description = description | {
            "robot": self.dataset.robot,
            "data": "simulated",
            "schedules": {name: [plan.steps, plan.batch, plan.rate] for name, plan in plans.items() if plan.steps},
            "image_size": MODEL_SIZE,
            "camera_range": {"min": cameras.min(0).round(4).tolist(), "max": cameras.max(0).round(4).tolist()},
        }
        latents = {"normalisation": "images from -1 to 1; latents by the vae.mean and vae.scale tensors"}
        generator = {"config": asdict(recipe.generator)} | latents | description
        checkpoint.save(out, "generator", self.generator.finished(), generator)
        actions = {"normalisation": {"setpoint_from_tool": STEP_SCALE.tolist()}}
        checkpoint.save(out, "policy", self.network, {"config": asdict(recipe.policy)} | actions | description)


def _claim(out: Path, settings: dict[str, object]) -> None:
    """Later stages cache what earlier ones give, so a folder serves one run only."""
    record = out / "work/settings.json"
    if record.exists() and json.loads(record.read_text()) != settings:
        raise InputError(f"{out} was begun with other settings ({record}). Repeat them, or choose another --out.")
    if not record.exists() and any(out.glob("*.safetensors")):
        raise InputError(f"{out} holds a checkpoint, which training would overwrite. Choose another --out.")
    write_json(record, settings)


def train(
    data: Path, out: Path, stages: Sequence[str] = (), scale: float = 1, settings: Sequence[str] = (), workers: int = 1
) -> None:
    """Train `stages`, or every unfinished one and then write the checkpoint to `out`."""
    if unknown := set(stages) - set(STAGES):
        raise InputError(f"Unknown stage {unknown.pop()!r}. The stages are {', '.join(STAGES)}.")
    dataset = Dataset(data)
    origin = json.loads((data / "meta/origin.json").read_text()) | {"episodes": len(dataset)}
    recipe = RECIPES[origin["simulator"]].scaled(scale).changed(settings)
    _claim(out, {"dataset": origin, "scale": scale, "set": list(settings)})
    for name in STAGES:
        if (name in stages or not stages) and not is_finished(out / "work", name):
            getattr(Stages(dataset, origin["first_seed"], recipe, out / "work", workers), name)()
            torch.cuda.empty_cache()
    if stages:
        return
    making = f"--simulator {origin['simulator']} --episodes {len(dataset)} --seed {origin['first_seed']}"
    options = shlex.join(["--scale", f"{scale:g}", *(["--set", *settings] if settings else [])])
    command = f"trajskill dataset DATA {making} && trajskill train DATA --out OUT {options}"
    Stages(dataset, origin["first_seed"], recipe, out / "work", workers).save(
        out, {"dataset": origin, "command": command}
    )
    print(f"Checkpoint written to {out}.")
