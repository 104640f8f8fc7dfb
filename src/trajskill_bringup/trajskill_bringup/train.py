"""`trajskill train`: every stage in order, each resuming where it stopped."""

import gc
import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from trajskill_bringup.recipes import POLICY_STAGES, RECIPES, STAGES, TUNING, Recipe
from trajskill_bringup.stages import Job, Stages
from trajskill_core import checkpoint, franka
from trajskill_core.episodes import Dataset
from trajskill_core.errors import InputError
from trajskill_core.files import write_json
from trajskill_core.robot import RATE_HZ
from trajskill_core.training import is_finished, leads
from trajskill_core.workers import spread
from trajskill_generator.config import CogVideoXConfig, config_of
from trajskill_policy.config import PolicyConfig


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
    lineage = {name: one.lineage for name, one in start.items()}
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
