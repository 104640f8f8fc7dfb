"""`trajskill dataset`: robot episodes, simulated from seeds or converted from recordings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from trajskill_core.episode_writer import claim, finish_dataset, has_episode
from trajskill_core.episodes import Rig
from trajskill_core.workers import spread

RETRY_STRIDE = 100_000_000
"""Added to a seed for each failed attempt."""


@dataclass(frozen=True)
class Source:
    rig: Rig
    collect: Callable[[Path, int, int], int]  # (folder, first seed, index) to the number of failed attempts
    together: int = 1  # consecutive episodes that are cheaper in one process


def source_of(simulator: str, **options: Any) -> Source:
    """`held_out` episodes, for scoring videos, weigh every task alike and have instructions that describe it fully."""
    return import_module(f"{__name__}.{simulator}").source(**options)


def fill(root: Path, origin: dict[str, Any], source: Source, episodes: int, workers: int = 1) -> None:
    """Make the episodes that `root` still lacks. Each depends on its seed alone, so a killed run resumes exactly."""
    claim(root, origin)
    missing = [index for index in range(episodes) if not has_episode(root, index)]
    results = spread(partial(source.collect, root.absolute(), origin["first_seed"]), missing, workers, source.together)
    failures = sum(tqdm(results, "episodes", total=episodes, initial=episodes - len(missing), mininterval=5))
    finish_dataset(root, next(index for index in count(episodes) if not has_episode(root, index)), source.rig, workers)
    print(f"{len(missing)} episodes added to {root}; {failures} attempts failed.")


def make_dataset(
    root: Path, episodes: int, first_seed: int, workers: int = 1, simulator: str = "kitchen", **options: Any
) -> None:
    """`options` are the kitchen's `anywhere` and `world`."""
    origin = {"simulator": simulator, "first_seed": first_seed} | options
    fill(root, origin, source_of(simulator, **options), episodes, workers)
