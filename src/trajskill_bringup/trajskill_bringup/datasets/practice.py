"""DAgger on MetaWorld: the policy acts, and the teacher labels wherever it gets to, failures included."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from trajskill_bringup.datasets import Source, fill
from trajskill_bringup.datasets.metaworld import BLOCK, RIG, Take, world_for
from trajskill_core.episodes import Dataset
from trajskill_core.training import restore
from trajskill_policy.config import PolicyConfig
from trajskill_policy.model import Attempt, Plan, PolicyNetwork
from trajskill_sim.metaworld.tasks import TASKS

_SEED_OFFSET = 10_000_000


@cache
def _learner(work: Path, config: PolicyConfig) -> PolicyNetwork:
    network = PolicyNetwork(config)
    restore(network.locator, work, "locator")
    restore(network.controller, work, "controller")
    return network.eval()


def _collect(work: Path, config: PolicyConfig, root: Path, first_seed: int, index: int) -> int:
    """The plan is the true one with a reader's kind of error, so that practice need not wait for the generator."""
    world, rng = world_for(index), np.random.default_rng([first_seed + index, 2])
    world.reset(first_seed + index)
    plan = Plan(TASKS.index(world.task), rng.normal(world.landmarks(), 0.012), np.empty((0, 3)))
    attempt = Attempt(_learner(work, config), lambda _: plan)
    Take(world, lambda _: attempt(world.look())[0]).store(root, index, rng)
    return not world.succeeded


def practise(work: Path, config: PolicyConfig, first_seed: int, episodes: int, workers: int) -> Dataset:
    origin = {"simulator": "metaworld", "first_seed": first_seed + _SEED_OFFSET}
    if not (work / "practice/meta/info.json").exists():
        fill(work / "practice", origin, Source(RIG, partial(_collect, work, config), BLOCK), episodes, workers)
    return Dataset(work / "practice")
