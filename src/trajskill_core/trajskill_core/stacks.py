"""The on-disk caches that training reads: one array per name, one row per episode."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from trajskill_core.arrays import Array
from trajskill_core.workers import spread

Stacks = dict[str, Array]
_BLOCK = 16


def _each(make: Callable[[int], Stacks], rows: slice) -> Stacks:
    made = [make(index) for index in range(rows.start, rows.stop)]
    return {name: np.array([one[name] for one in made]) for name in made[0]}


def one_by_one(make: Callable[[int], Stacks]) -> Callable[[slice], Stacks]:
    return partial(_each, make)


def _fill(folder: Path, make: Callable[[slice], Stacks], rows: slice) -> None:
    for name, values in make(rows).items():
        np.load(folder / f"{name}.npy", mmap_mode="r+")[rows] = values


def cached(folder: Path, count: int, make: Callable[[slice], Stacks], workers: int = 1) -> Stacks:
    """Memory maps of `count` rows, which `make` gives a block at a time. Computed once, whoever asks."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            unfinished = folder.with_name(f".partial-{folder.name}")
            unfinished.mkdir(exist_ok=True)
            for name, row in make(slice(0, 1)).items():
                np.lib.format.open_memmap(unfinished / f"{name}.npy", "w+", row.dtype, (count, *row.shape[1:]))
            blocks = [slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)]
            filled = spread(partial(_fill, unfinished, make), blocks, workers)
            list(tqdm(filled, folder.name, len(blocks), mininterval=5))
            unfinished.rename(folder)
    return {path.stem: np.load(path, mmap_mode="c") for path in folder.glob("*.npy")}
