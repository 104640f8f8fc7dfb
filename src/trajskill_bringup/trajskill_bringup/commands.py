"""What each `trajskill` command does. Each imports only what it needs, and returns its exit code."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from trajskill_bringup.graph import check_robot
from trajskill_bringup.starter import require_ros
from trajskill_core.checkpoint import SHIPPED, identify
from trajskill_core.files import write_json
from trajskill_core.progress import Progress
from trajskill_eval.report import Result, Stopwatch, run_folder

_STAGES = {
    "start": "Starting the nodes",
    "record": "Recording the demonstration",
    "extract": "Extracting tracks",
    "load": "Loading the models",
    "generate": "Generating the robot's video",
    "execute": "Executing",
}


def _announce(stage: str) -> None:
    print(f"{_STAGES[stage]}...", file=sys.stderr, flush=True)


@contextmanager
def _bar(title: str) -> Iterator[Progress]:
    with tqdm(desc=title, total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None) as bar:

        def show(fraction: float) -> None:
            bar.update(fraction - bar.n)

        yield show


def _conclude(result: Result, folder: Path) -> int:
    print(result.describe(folder))
    return 0 if result.success else 1


def demo(args: Namespace) -> int:
    check_robot(args.robot)
    identify(checkpoint := args.checkpoint or SHIPPED)
    if args.ros:
        require_ros()
    from trajskill_eval.trials import Protocol, Trial

    trial, folder = Trial.draw(args.seed, Protocol(args.demonstrator)), run_folder(args.out)
    instruction = trial.instruction if args.instruction is None else args.instruction
    print(
        f"Seed {args.seed}: the {args.demonstrator} takes {trial.move}.",
        flush=True,
    )
    if args.ros:
        from trajskill_bringup.over_ros import kitchen_graph

        with kitchen_graph(checkpoint, folder / "logs", _announce) as (operator, _):
            result, _ = operator.episode(args.seed, args.demonstrator, instruction, folder, args.sampling)
    else:
        from trajskill_eval.runs import Run

        result = Run(folder, checkpoint, args.seed, args.sampling, Stopwatch(_announce)).simulated(trial, instruction)
    return _conclude(result, folder)


def extract(args: Namespace) -> int:
    from trajskill_perception.demos import open_demo
    from trajskill_perception.extraction import extract_tracks
    from trajskill_perception.overlay import save_tracks

    source = open_demo(args.demo, args.topic)
    with _bar("tracks") as progress:
        tracks = extract_tracks(source, args.sampling, args.seed, progress)
    save_tracks(source, tracks, args.out)
    (x0, y0), (x1, y1) = tracks.path()[[0, -1]]
    print(f"{len(tracks.move)} tracks from ({x0:.0f}, {y0:.0f}) to ({x1:.0f}, {y1:.0f}): {args.out / 'overlay.mp4'}")
    return 0


def run(args: Namespace) -> int:
    from trajskill_eval.runs import Run
    from trajskill_perception.demos import open_demo

    source, folder = open_demo(args.demo, args.topic), run_folder(args.out)
    job = Run(folder, args.checkpoint or SHIPPED, args.seed, args.sampling, Stopwatch(_announce))
    return _conclude(job.staged(source, args.instruction or ""), folder)


def imitate(args: Namespace) -> int:
    require_ros()
    from trajskill_bringup.client import Operator, spinning_node

    folder = run_folder(args.out)
    with spinning_node() as node:
        operator = Operator(node, announce=_announce)
        operator.coordinator.require(20)
        operator.wait_for_graph()
        result, _ = operator.imitate(args.demo, args.instruction or "", args.seed, folder, args.sampling)
    return _conclude(result, folder)


def record(args: Namespace) -> int:
    require_ros()
    from trajskill_bringup.client import Operator, spinning_node

    with spinning_node() as node:
        operator = Operator(node)
        operator.recorder.require(20)
        _announce("record")
        recorded = (
            operator.record(args.bag, args.demonstrator)
            if args.demonstrator
            else operator.record_camera(args.bag, args.duration)
        )
    print(f"{recorded.frames} frames in {recorded.seconds:.1f} s, written to {args.bag}.")
    return 0


def eval(args: Namespace) -> int:
    weights = identify(checkpoint := args.checkpoint or SHIPPED)
    if args.ros:
        require_ros()
    from trajskill_eval import summary
    from trajskill_eval.trials import Protocol

    protocol = Protocol(args.demonstrator, args.control, args.preset, args.sampling)
    seeds = range(args.seed, args.seed + args.episodes)
    if args.ros:
        from trajskill_bringup import over_ros

        episodes = over_ros.run_episodes(checkpoint, protocol, seeds)
    else:
        from trajskill_eval import kitchen

        episodes = kitchen.run_episodes(checkpoint, protocol, seeds, args.workers)
    rows = []
    for row in tqdm(episodes, "episodes", len(seeds), mininterval=2):
        rows.append(row)
        if not row["success"]:
            tqdm.write(f"seed {row['seed']}: {row['reason']}", sys.stderr)
    found = summary.summarise(rows, by_distance=args.preset == "paper")
    print(summary.describe(found))
    if args.json:
        write_json(args.json, asdict(protocol) | {"ros": args.ros, "seed": args.seed, "checkpoint": weights} | found)
    return 0


def dataset(args: Namespace) -> int:
    from trajskill_bringup.dataset import make_dataset

    make_dataset(args.data, args.episodes, args.seed, args.workers)
    return 0


def train(args: Namespace) -> int:
    from trajskill_bringup import train

    train.train(args.data, args.out, args.stages, args.scale)
    return 0
