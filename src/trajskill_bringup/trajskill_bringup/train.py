"""`trajskill train`: every stage in order, each resuming where it stopped."""

import gc
import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import torch
from tqdm import tqdm

from trajskill_bringup.recipes import POLICY_STAGES, RECIPES, STAGES, TUNING, Recipe
from trajskill_core import checkpoint, franka
from trajskill_core.batches import resident
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.clips import Clips
from trajskill_core.episodes import Dataset
from trajskill_core.errors import InputError
from trajskill_core.files import write_json
from trajskill_core.robot import RATE_HZ
from trajskill_core.training import is_finished, leads, restore
from trajskill_core.workers import spread
from trajskill_generator.config import CogVideoXConfig, GeneratorConfig, config_of
from trajskill_generator.model import GeneratorNetwork, build
from trajskill_generator.training import GeneratorTraining
from trajskill_perception.flow import DenseFlow
from trajskill_policy.config import PolicyConfig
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

    def __init__(self, job: "Job") -> None:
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
            start.fill(network)
        if isinstance(network, GeneratorNetwork):
            return GeneratorTraining(
                network, self.clips, self.dataset.tasks, self.work, self.recipe.symmetric, bool(start)
            )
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

    def sharpen(self) -> None:
        if self._compact:
            self._compact.sharpen(self.recipe.sharpen)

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


def _claim(out: Path, settings: dict[str, object]) -> None:
    """Later stages cache what earlier ones give, so a folder serves one run only."""
    record = out / "work/settings.json"
    if record.exists() and json.loads(record.read_text()) != settings:
        raise InputError(f"{out} was begun with other settings ({record}). Repeat them, or choose another --out.")
    if not record.exists() and any(out.glob("*.safetensors")):
        raise InputError(f"{out} holds a checkpoint, which training would overwrite. Choose another --out.")
    write_json(record, settings)


def _check(dataset: Dataset, workers: int) -> None:
    if dataset.robot in franka.MODELS and dataset.fps != RATE_HZ:
        raise InputError(f"{dataset.root} is at {dataset.fps} Hz, and a Franka's policy at {RATE_HZ}. Use --import.")
    checks = spread(dataset.fault, range(len(dataset)), min(workers, len(dataset) // 400), together=100)
    faults = enumerate(tqdm(checks, "checking", len(dataset), delay=2))
    if found := [f"Episode {index} {fault}." for index, fault in faults if fault]:
        more = f" So are {len(found) - 5} more." * (len(found) > 5)
        raise InputError(f"Nothing was trained on {dataset.root}. {' '.join(found[:5])}{more} Make the dataset again.")


def _recipe(dataset: Dataset, origin: dict[str, Any], init: dict[str, checkpoint.Checkpoint], preset: str) -> Recipe:
    recipe = RECIPES[origin.get("simulator", "kitchen")]
    symmetric = recipe.symmetric and "simulator" in origin and "world" not in origin
    if init:
        generator, policy = (init[name].card["config"] for name in ("generator", "policy"))
        sizes: dict[str, Any] = {k: tuple(value) if isinstance(value, list) else value for k, value in policy.items()}
        recipe = replace(TUNING, generator=config_of(generator), policy=PolicyConfig(**sizes), unguided=recipe.unguided)
    if isinstance(recipe.generator, CogVideoXConfig):
        recipe = recipe.on_cogvideox(recipe.generator)
    elif preset == "cogvideox":
        recipe = recipe.on_cogvideox(CogVideoXConfig())
    return replace(recipe, symmetric=symmetric, policy=replace(recipe.policy, depth=dataset.has_depth))


def train(
    data: Path,
    out: Path,
    stages: Sequence[str] = (),
    scale: float = 1,
    settings: Sequence[str] = (),
    workers: int = 1,
    init: Path | None = None,
    preset: str = "compact",
) -> None:
    """Train `stages`, or every unfinished one and then write the checkpoint to `out`."""
    if unknown := set(stages) - set(STAGES):
        raise InputError(f"Unknown stage {unknown.pop()!r}. The stages are {', '.join(STAGES)}.")
    leading, dataset = leads(), Dataset(data)
    origin = dataset.origin | {"episodes": len(dataset)}
    robots = checkpoint.FRANKAS if dataset.robot in franka.MODELS else [dataset.robot]
    start = {name: checkpoint.Checkpoint.open(init, name, robots) for name in ("generator", "policy")} if init else {}
    job = Job(
        dataset,
        origin,
        _recipe(dataset, origin, start, preset).scaled(scale).changed(settings),
        start,
        out.absolute(),
        workers,
    )
    if start and job.recipe.vae.steps and not job.recipe.sparse.steps:
        raise InputError("A tuned VAE has other latents, which the DiT must then learn. Give sparse.steps too.")
    _check(dataset, workers)
    lineage = {name: {key: one.card.get(key) for key in ("sha256", "command")} for name, one in start.items()}
    _claim(out, {"dataset": origin, "scale": scale, "set": list(settings), "init": lineage, "preset": preset})
    for name in STAGES:
        possible = origin.get("calibrated", True) or name not in POLICY_STAGES
        if possible and (name in stages or not stages) and not is_finished(out / "work", name):
            getattr(Stages(job), name)()
            gc.collect()
            torch.cuda.empty_cache()
    if stages or not leading:
        return
    options = [
        *(["--init", "INIT"] if init else []),
        "--scale",
        f"{scale:g}",
        *(["--set", *settings] if settings else []),
    ]
    command = f"trajskill train DATA --out OUT --preset {preset} {shlex.join(options)}"
    if "simulator" in origin:
        making = f"--simulator {origin['simulator']} --episodes {len(dataset)} --seed {origin['first_seed']}"
        making += " --anywhere" * ("anywhere" in origin) + (f" --world {origin['world']}" if "world" in origin else "")
        command = f"trajskill dataset DATA {making} && {command}"
    Stages(job).save({"dataset": origin, "command": command} | ({"init": lineage} if init else {}))
    print(f"Checkpoint written to {out}.")
