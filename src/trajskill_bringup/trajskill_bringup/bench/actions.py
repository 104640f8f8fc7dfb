"""The ROS actions, on a graph whose policy takes the simulated arm for a real one, and so waits to be enabled."""

import json
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import Image
from trajectory_msgs.msg import JointTrajectory

from trajskill_bringup import graph
from trajskill_bringup.bench.calls import request
from trajskill_bringup.bench.inputs import CLIPS, clip_file
from trajskill_bringup.bench.rows import Row
from trajskill_bringup.drills.rig import Rig, rig
from trajskill_core import names
from trajskill_core.cell import Cell
from trajskill_core.checkpoint import SHIPPED
from trajskill_core.errors import TrajSkillError
from trajskill_core.ros.messages import colour_image, tracks_message
from trajskill_core.ros.topics import Recent, wait_for
from trajskill_eval.timing import seconds_of
from trajskill_generator.model import VideoGenerator
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import extract_tracks

_SETTINGS = graph.SIMULATED_CELL | {"wall_clock": True}
_REPEATS, _PAIRS, _PAIRED_SECONDS = 4, 30, 10.0
_DEMONSTRATION = 5.5  # seconds, about


def relabelled_as_real(folder: Path) -> Path:
    """A copy of the shipped weights that a policy will put on what it takes for a real arm. For simulators only."""
    for card in shutil.copytree(SHIPPED, folder).glob("*.json"):
        card.write_text(json.dumps(json.loads(card.read_text()) | {"data": "real"}))
    return folder


def _row(feature: str, size: str, times: Sequence[float], peak: int | None = None) -> Row:
    return Row(feature, "ros", size, times[0], statistics.median(times[1:] or times), peak)


def _paired(
    cell: Rig, feature: str, size: str, node: str, action: Callable[[], object], call: Callable[[], object]
) -> Iterator[Row]:
    """An action and the same call in this process, in turns, so that both have the simulator running beside them."""
    pairs: list[tuple[float, float]] = []
    while len(pairs) < 2 or (len(pairs) < _PAIRS and sum(map(sum, pairs[1:])) < _PAIRED_SECONDS):
        pairs.append((seconds_of(action), seconds_of(call)))
    over_ros, direct = zip(*pairs, strict=True)
    yield _row(feature, size, over_ros, cell.nodes.peak_memory_mb(node))
    yield Row(feature, "beside ros", size, None, statistics.median(direct[1:]))


def _extract(cell: Rig, folder: Path) -> Iterator[Row]:
    def pair(clip: Path) -> tuple[Callable[[], object], Callable[[], object]]:
        stage = cell.operator.stages["extract"]
        return lambda: stage.start(demo=str(clip), move=-1).wait(), lambda: extract_tracks(open_demo(clip))

    for size in CLIPS:
        yield from _paired(cell, "extract", size, "flow", *pair(clip_file(folder, size)))


def _generate(cell: Rig, seed: int) -> Iterator[Row]:
    generator, first = VideoGenerator(SHIPPED), colour_image(Recent(cell.node, Image, names.COLOUR).next())

    def pair(scale: int) -> tuple[Callable[[], object], Callable[[], object]]:
        (_, words, tracks), stage = request(seed, scale), cell.operator.stages["generate"]
        return (
            lambda: stage.start(tracks=tracks_message(tracks), instruction=words).wait(),
            lambda: generator.generate(first, words, tracks),
        )

    for size, scale in (("small", 1), ("10x", 10)):
        yield from _paired(cell, "generate", size, "generator", *pair(scale))


def _plan(cell: Rig, bag: Path, seed: int, moves: int, linger: float, paths: Recent) -> tuple[float, float]:
    """Seconds from the stop until the plan is shown, and until its goal has ended, overlay and report written.

    Between the recording and the goal, a person would put the object back. That is left out.
    """
    operator, stops = cell.operator, list[float]()

    def before_stopping() -> None:
        time.sleep(linger)
        stops.append(time.monotonic())

    shutil.rmtree(bag, ignore_errors=True)
    operator.reset(seed, moves)
    operator.recorder.record_simulation(bag, "hand", before_stopping, track=True)
    closing = time.monotonic() - stops[0]
    operator.reset(seed, moves)
    started = time.monotonic() - closing
    operator.preview(bag, folder=cell.folder / "preview")
    return paths.received - started, time.monotonic() - started


def _plans(cell: Rig, folder: Path, seed: int) -> Iterator[Row]:
    paths = Recent(cell.node, PathMessage, names.PREVIEW_PATH, keep=1)
    for size, moves, linger, repeats in (
        ("small", 1, 0.0, _REPEATS),
        ("10x longer", 1, 9 * _DEMONSTRATION, 1),
        ("3 moves", 3, 0.0, 2),
    ):
        times = [_plan(cell, folder / f"bag {size}", seed, moves, linger, paths) for _ in range(repeats)]
        for feature, column in zip(("stop to plan", "stop to report"), zip(*times, strict=True), strict=True):
            yield _row(feature, size, column, cell.nodes.peak_memory_mb())


def _execute(cell: Rig, bag: Path, seed: int, commands: Recent) -> tuple[float, float]:
    """Seconds from the enable to the first command, which takes the arm over, and to the policy's first chunk."""
    operator = cell.operator
    operator.reset(seed)
    commands.take()
    call = operator.coordinator.start(demo=str(bag), folder=str(cell.folder / "run"))
    wait_for(lambda: call.is_done() or getattr(call.feedback, "awaiting_enable", False), 60, "No enable was asked for.")
    if not call.is_done():
        time.sleep(1)  # as a person would take
        enabled, arrivals = time.monotonic(), list[float]()
        operator.enable()
    call.wait(lambda _: arrivals.extend(arrival for arrival, _ in commands.take()))
    return arrivals[0] - enabled, arrivals[1] - enabled


def _executions(cell: Rig, folder: Path, seed: int) -> Iterator[Row]:
    if not (bag := folder / "bag small").exists():
        cell.operator.reset(seed)
        cell.operator.recorder.record_simulation(bag, "hand", track=True)
    commands = Recent(cell.node, JointTrajectory, f"{Cell().arm_controller}/joint_trajectory", keep=50)
    times = [_execute(cell, bag, seed, commands) for _ in range(_REPEATS + 1)]
    for feature, column in zip(("enable to command", "enable to chunk"), zip(*times, strict=True), strict=True):
        yield _row(feature, "small", column)
    cell.reports("policy")
    figures: Any = wait_for(lambda: cell.reports("policy"), 5, "The policy does not report.")[-1][1]
    slowest, note = float(figures["picture to command p99 s"]), f"99th percentile of {figures['commands timed']}"
    yield Row("picture to command", "ros", "small", None, slowest, cell.nodes.peak_memory_mb("policy"), note)


def measure(folder: Path, seed: int, wanted: Callable[[str, str], bool]) -> Iterator[Row]:
    """It leaves its recordings in `folder`."""
    with ExitStack() as stack:
        settings, started = _SETTINGS | {"checkpoint": str(relabelled_as_real(folder / "weights"))}, time.monotonic()
        cell = stack.enter_context(rig(settings | {"seed": seed}, folder / "graph", drills=False))
        yield Row("start the graph", "ros", "small", time.monotonic() - started, None, cell.nodes.peak_memory_mb())
        cases = {"extract": partial(_extract, cell, folder), "generate": partial(_generate, cell, seed)}
        cases |= {"plan": partial(_plans, cell, folder, seed), "execute": partial(_executions, cell, folder, seed)}
        for feature, rows in cases.items():
            try:
                yield from rows() if wanted(feature, "ros") else ()
            except TrajSkillError as error:
                yield Row(feature, "ros", "", None, None, note=f"no figure: {error}")
