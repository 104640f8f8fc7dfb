"""A dataset from recordings of a robot. One that cannot be used is named and left out."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import av
from tqdm import tqdm

from trajskill_core.camera import Frame
from trajskill_core.cell import Cell
from trajskill_core.episodes import Episode, Rig, origin_of
from trajskill_core.errors import InputError
from trajskill_core.growing import added_sources, growing
from trajskill_core.hindsight import episodes_of
from trajskill_core.robot import RATE_HZ
from trajskill_perception.robot_bags import RobotBag

Converted = tuple[dict[str, Any], str, Iterable[tuple[Episode, Sequence[Frame]]]]
"""What every recording of one dataset must share, the task, and the episodes."""


def convert(root: Path, rig: Rig, sources: Mapping[str, Callable[[], Converted]]) -> int:
    """Add the sources that `root` lacks. Gives how many were left out."""
    done, refused, added = added_sources(root), 0, 0
    with ExitStack() as stack:
        dataset, origin = None, {}
        if done:
            dataset = stack.enter_context(growing(root, origin := origin_of(root), rig))
        for name, read in tqdm(
            {n: r for n, r in sources.items() if n not in done}.items(), "recordings", mininterval=2
        ):
            try:
                shared, task, found = read()
                if not (episodes := list(found)):
                    raise InputError("it has no whole pick and place, from open fingers to open fingers")
                if unlike := [key for key in shared if origin and origin.get(key) != shared[key]]:
                    raise InputError(f"its {unlike[0]} is {shared[unlike[0]]}, unlike the dataset's")
            except (InputError, OSError, ValueError, LookupError, av.FFmpegError) as error:
                tqdm.write(f"Left out {name}: {str(error).rstrip('.')}.", sys.stderr)
                refused += 1
                continue
            if dataset is None:
                dataset = stack.enter_context(growing(root, origin := shared, rig))
            added += dataset.add(name, episodes, task)
    print(f"{added} episodes added to {root}, which has {len(dataset or ())}; {refused} recordings were left out.")
    return refused


def _bag(path: Path, cell: Cell, size: tuple[int, int], task: str) -> Converted:
    bag = RobotBag(path, cell, size, task)
    for gap in bag.gaps:
        tqdm.write(f"{path}: {gap}.", sys.stderr)
    shared = {"data": "simulated" if bag.simulated else "real", "depth": bool(bag.recording.frames[0].depth_mm.any())}
    return shared, bag.recording.task, episodes_of(bag.recording)


def convert_bags(root: Path, bags: Sequence[Path], cell: Cell, size: tuple[int, int], task: str = "") -> int:
    sources = {str(path.resolve()): partial(_bag, path, cell, size, task) for path in bags}
    return convert(root, Rig(cell.robot_type, RATE_HZ, size), sources)
