"""The on-disk caches that training reads: one array per name, one row per episode."""

import mmap
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from weakref import WeakSet

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from trajskill_core.arrays import Array
from trajskill_core.workers import spread

Stacks = dict[str, Array]
_open: "WeakSet[mmap.mmap]" = WeakSet()


def _each(make: Callable[[int], Stacks], rows: slice) -> Stacks:
    made = [make(index) for index in range(rows.start, rows.stop)]
    return {name: np.array([one[name] for one in made]) for name in made[0]}


def one_by_one(make: Callable[[int], Stacks]) -> Callable[[slice], Stacks]:
    return partial(_each, make)


def _fill(folder: Path, make: Callable[[slice], Stacks], job: tuple[slice, slice]) -> None:
    for name, values in make(job[0]).items():
        np.load(folder / f"{name}.npy", mmap_mode="r+")[job[1]] = values
    release()


def cached(
    folder: Path,
    count: int,
    make: Callable[[slice], Stacks],
    workers: int = 1,
    starts: Sequence[int] = (),
    block: int = 16,
) -> Stacks:
    """Memory maps of `count` episodes, which `make` gives a block at a time. Computed once, whoever asks.

    An episode is one row, unless `starts` gives each one's first row and then the total.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    starts = starts or range(count + 1)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            unfinished = folder.with_name(f".partial-{folder.name}")
            unfinished.mkdir(exist_ok=True)
            for name, row in make(slice(0, 1)).items():
                np.lib.format.open_memmap(unfinished / f"{name}.npy", "w+", row.dtype, (starts[-1], *row.shape[1:]))
            blocks = pairwise([*range(0, count, block), count])
            jobs = [(slice(first, end), slice(starts[first], starts[end])) for first, end in blocks]
            list(
                tqdm(
                    spread(partial(_fill, unfinished.absolute(), make), jobs, workers),
                    folder.name,
                    len(jobs),
                    mininterval=5,
                )
            )
            unfinished.rename(folder)
    stacks = {path.stem: np.load(path, mmap_mode="c") for path in folder.glob("*.npy")}
    _open.update(stack.base for stack in stacks.values())
    return stacks


def release() -> None:
    """Hand the pages read so far back to the system's cache, so that a process's memory does not grow with its data."""
    for mapping in _open:
        mapping.madvise(mmap.MADV_DONTNEED)
