"""`trajskill dataset`: simulated robot episodes from seeds."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from trajskill_core.episodes import Rig, finish_dataset, has_episode
from trajskill_core.errors import InputError
from trajskill_core.files import write_json
from trajskill_core.workers import spread

RETRY_STRIDE = 100_000_000
"""Added to a seed for each failed attempt."""


@dataclass(frozen=True)
class Source:
    rig: Rig
    collect: Callable[[Path, int, int], int]  # (folder, first seed, index) to the number of failed attempts
    together: int = 1  # consecutive episodes that are cheaper in one process


def source_of(simulator: str, held_out: bool = False) -> Source:
    """Held-out episodes, for scoring videos, weigh every task alike and have instructions that describe it fully."""
    module = import_module(f"{__name__}.{simulator}")
    return module.HELD_OUT if held_out else module.SOURCE


def fill(root: Path, origin: dict[str, Any], source: Source, episodes: int, workers: int = 1) -> None:
    """Make the episodes that `root` still lacks. Each depends on its seed alone, so a killed run resumes exactly."""
    record = root / "meta/origin.json"
    if record.exists() and json.loads(record.read_text()) != origin:
        raise InputError(f"{root} was begun with other settings ({record}). Repeat them, or choose another folder.")
    if not record.exists() and root.exists() and any(root.iterdir()):
        raise InputError(f"{root} holds other files. Choose an empty folder.")
    write_json(record, origin)
    missing = [index for index in range(episodes) if not has_episode(root, index)]
    results = spread(partial(source.collect, root, origin["first_seed"]), missing, workers, source.together)
    failures = sum(tqdm(results, "episodes", total=episodes, initial=episodes - len(missing), mininterval=5))
    finish_dataset(root, next(index for index in count(episodes) if not has_episode(root, index)), source.rig, workers)
    print(f"{len(missing)} episodes added to {root}; {failures} attempts failed.")


def make_dataset(root: Path, episodes: int, first_seed: int, workers: int = 1, simulator: str = "kitchen") -> None:
    fill(root, {"simulator": simulator, "first_seed": first_seed}, source_of(simulator), episodes, workers)
