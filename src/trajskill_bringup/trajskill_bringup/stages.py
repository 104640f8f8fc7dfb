"""A training run's stages, each handed to the generator or the policy, and the checkpoint made of them."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import torch

from trajskill_bringup.recipes import STAGES, Recipe
from trajskill_core import checkpoint
from trajskill_core.batches import resident
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips
from trajskill_core.episodes import Dataset
from trajskill_core.training import restore
from trajskill_generator.config import GeneratorConfig, config_of
from trajskill_generator.examples import Examples
from trajskill_generator.model import GeneratorNetwork, build
from trajskill_generator.training import GeneratorTraining
from trajskill_perception.flow import DenseFlow
from trajskill_policy.controller import STEP_SCALE
from trajskill_policy.model import PolicyNetwork
from trajskill_policy.training import PolicyTraining, Videos

if TYPE_CHECKING:
    from trajskill_generator.cogvideox.training import AdapterTraining


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    origin: dict[str, Any]
    recipe: Recipe
    init: dict[str, checkpoint.Checkpoint]  # empty from scratch
    out: Path
    workers: int


class Stages:
    """One method per name in `STAGES`."""

    def __init__(self, job: Job) -> None:
        self.dataset, self.recipe, self.work, self.workers = job.dataset, job.recipe, job.out / "work", job.workers
        self._job = job
        torch.manual_seed(0)
        self.network = PolicyNetwork(job.recipe.policy)
        if job.init:
            job.init["policy"].fill(self.network)
        self.policy = PolicyTraining(self.network, self.work, job.recipe.symmetric, job.workers)

    @cached_property
    def clips(self) -> Clips:
        return Clips.of(self.dataset, self.work, self.workers)

    @cached_property
    def generator(self) -> "GeneratorTraining | AdapterTraining":
        torch.manual_seed(0)
        network, start = build(self.recipe.generator), self._job.init.get("generator")
        if start and type(config_of(start.card["config"])) is type(network.config):
            start.fill(network, optional="retoucher")
        if isinstance(network, GeneratorNetwork):
            examples = Examples(network.config, self.clips, self.dataset.tasks, self.recipe.symmetric)
            return GeneratorTraining(network, examples, self.work, bool(start))
        from trajskill_generator.cogvideox.training import AdapterTraining

        return AdapterTraining(network, self.dataset, self.clips, self.work)

    @property
    def _compact(self) -> GeneratorTraining | None:
        """The other preset has no stages but dense and sparse, and is too slow to make the reader's videos."""
        compact = isinstance(self.recipe.generator, GeneratorConfig)
        return cast(GeneratorTraining, self.generator) if compact else None

    def _with_practice(self) -> list[Dataset]:
        if not self.recipe.practice:
            return [self.dataset]
        from trajskill_bringup.datasets.practice import practise

        return [
            self.dataset,
            practise(self.work, self.recipe.policy, self._job.origin["first_seed"], self.recipe.practice, self.workers),
        ]

    def _true_videos(self) -> dict[str, Videos]:
        return {"true": lambda rows: resident(self.clips.video[rows])}

    def vae(self) -> None:
        if self._compact:
            self._compact.vae(self.recipe.vae)

    def dense(self) -> None:
        self.generator.dense(self.recipe.dense, DenseFlow, self.workers)

    def sparse(self) -> None:
        self.generator.sparse(self.recipe.sparse)

    def polish(self) -> None:
        if self._compact:
            self._compact.polish(self.recipe.polish)

    def retouch(self) -> None:
        if self._compact:
            self._compact.retouch(self.recipe.retouch)

    def prior(self) -> None:
        if self._compact:
            self._compact.prior(self.recipe.prior)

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
        restore(self.network.reader, self.work, "reader")
        sources = self._true_videos()
        if generator := self._compact:
            generator.finished()
            sources["generated"] = partial(generator.imagine, guided=True)
            sources |= {"unguided": partial(generator.imagine, guided=False)} if self.recipe.unguided else {}
        self.policy.reader(self.recipe.adapt, "adapt", self.clips, sources)

    def save(self, description: dict[str, Any]) -> None:
        recipe, cameras, out = self.recipe, self.clips.camera.astype(float), self._job.out
        plans = {name: getattr(recipe, name) for name in STAGES}
        description = description | {
            "robot": self.dataset.robot,
            "data": self._job.origin.get("data", "simulated"),
            "schedules": {name: [plan.steps, plan.batch, plan.rate] for name, plan in plans.items() if plan.steps},
            "image_size": MODEL_SIZE,
            "camera_range": {"min": cameras.min(0).round(4).tolist(), "max": cameras.max(0).round(4).tolist()},
        }
        latents = {"normalisation": "images from -1 to 1; latents by the vae.mean and vae.scale tensors"}
        generator = {"config": asdict(recipe.generator)} | latents | description
        checkpoint.save(out, "generator", self.generator.finished(), generator)
        if not self._job.origin.get("calibrated", True):
            print("The dataset has no camera pose, so this is a generator without a policy.")
            return
        restore(self.network.reader, self.work, "adapt")
        restore(self.network.locator, self.work, "relocate" if recipe.relocate.steps else "locator")
        restore(self.network.controller, self.work, "recontrol" if recipe.recontrol.steps else "controller")
        actions = {"normalisation": {"setpoint_from_tool": STEP_SCALE.tolist()}}
        checkpoint.save(out, "policy", self.network, {"config": asdict(recipe.policy)} | actions | description)
