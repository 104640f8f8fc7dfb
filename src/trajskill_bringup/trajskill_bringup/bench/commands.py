"""The command line. Each command runs twice, from its start to its exit, into a new folder."""

import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from trajskill_bringup.bench.inputs import CLIPS, clip_file
from trajskill_bringup.bench.rows import Row, note_of, run_measured
from trajskill_core.errors import TaskError

_TRAJSKILL = [sys.executable, "-m", "trajskill_bringup.cli"]
_EPISODES = {"2 episodes": 2, "20 episodes": 20}


def _cases(folder: Path, seed: int) -> dict[str, dict[str, str]]:
    """Each feature's arguments, by the size of its input."""
    clips = {size: shlex.quote(str(clip_file(folder, size))) for size in CLIPS}
    data = {size: shlex.quote(str(folder / size)) for size in _EPISODES}
    bags = {bag.name.removeprefix("bag "): shlex.quote(str(bag)) for bag in sorted(folder.glob("bag *"))[::-1]}
    path = [f"{100 + 20 * step},{200 + 30 * (step % 2)}" for step in range(20)]
    return {
        "help": {"small": "--help"},
        "extract": {size: f"extract {clip} --out out" for size, clip in clips.items()},
        "generate": {
            "small": f"draw {path[0]} {path[-1]} --seed {seed}",
            "10x": f"draw {' '.join(path)} --seed {seed}",
        },
        "run": {size: f"run {clip}" for size, clip in clips.items()},
        "demo": {"small": f"demo --seed {seed}", "3 moves": f"demo --seed {seed} --moves 3"},
        "demo --ros": {"small": f"demo --ros --seed {seed}"},
        "skill save": {size: f"skill save timed {bag}" for size, bag in bags.items()},
        "calibrate": {f"{poses} poses": f"calibrate --simulate --seed {seed} --poses {poses}" for poses in (8, 80)},
        "dataset": {size: f"dataset data --episodes {count} --seed {seed}" for size, count in _EPISODES.items()},
        "train": {
            size: f"train {data[size]} --init shipped --scale {count / 2000} --out out"
            for size, count in _EPISODES.items()
        },
    }


def _twice(arguments: str, folder: Path) -> tuple[float, float, int, str]:
    runs = []
    for _ in range(2):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = ["env", f"TRAJSKILL_SKILLS={scratch}", *_TRAJSKILL, *shlex.split(arguments)]
            runs.append(run_measured(command, Path(scratch)))
    return runs[0][0], runs[1][0], max(peak for _, peak, _ in runs), note_of(runs[1][2])


def measure(folder: Path, seed: int, wanted: Callable[[str, str], bool]) -> Iterator[Row]:
    """`skill save` is timed on the bags that the ROS cases left in `folder`, if they ran."""
    for feature, sizes in _cases(folder, seed).items():
        for size, arguments in sizes.items() if wanted(feature, "command") else ():
            try:
                if feature == "train":
                    run_measured([*_TRAJSKILL, "dataset", size, "--episodes", str(_EPISODES[size])], folder)
                yield Row(feature, "command", size, *_twice(arguments, folder))
            except TaskError as error:
                yield Row(feature, "command", size, None, None, note=f"no figure: {error}")
