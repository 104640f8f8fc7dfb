"""What commands print while they work and when they end."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trajskill_core.progress import Progress

if TYPE_CHECKING:
    from trajskill_eval.report import Result

_STAGES = {
    "start": "Starting the nodes",
    "record": "Recording the demonstration",
    "extract": "Extracting tracks",
    "load": "Loading the models",
    "generate": "Generating the robot's video",
    "execute": "Executing",
}


def announce(stage: str) -> None:
    print(f"{_STAGES[stage]}...", file=sys.stderr, flush=True)


@contextmanager
def bar(title: str) -> Iterator[Progress]:
    from tqdm import tqdm

    with tqdm(desc=title, total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None) as shown:

        def show(fraction: float) -> None:
            shown.update(fraction - shown.n)

        yield show


def conclude(result: "Result", folder: Path) -> int:
    print(result.describe(folder))
    return 0 if result.success else 1


def report(args: Namespace, found: dict[str, Any], table: str = "") -> int:
    """Print a benchmark's table, or else its figures, and write them all to --json."""
    from trajskill_core.files import write_json

    print(table or "\n".join(f"{name}: {value}" for name, value in found.items() if name != "rows"))
    if args.json:
        write_json(args.json, ({"seed": args.seed} if "seed" in args else {}) | found)
    return 0
