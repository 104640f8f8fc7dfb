"""The Python interface and the baselines. Each case runs in a process of its own, so that its first call is cold."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from trajskill_bringup.bench.rows import Row, note_of, run_measured
from trajskill_core.errors import InputError, TaskError, TrajSkillError

if TYPE_CHECKING:
    from trajskill_core.arrays import Array
    from trajskill_core.tracks import Tracks

Work = Callable[[], object]
_INSTRUCTION = "put the banana in the basket"
_AT_THEIR_BEST = ["env", "GOMP_SPINCOUNT=300000", f"MALLOC_MMAP_THRESHOLD_={2**31}", f"MALLOC_TRIM_THRESHOLD_={2**32}"]
"""For baselines: OpenMP's own waits, which on an idle machine beat ours, and large buffers kept between layers."""


def request(seed: int, scale: int) -> "tuple[Array, str, Tracks]":
    """A picture, an instruction and tracks; `scale` multiplies the pixels, the words and the points."""
    import numpy as np

    from trajskill_core.tracks import Tracks

    rng, size, rows = np.random.default_rng(seed), (round(576 * scale**0.5), round(384 * scale**0.5)), 75 * scale
    start, end = rng.uniform(0.3, 0.7, (2, 2))
    xy = (np.linspace(start, end, rows)[:, None] + rng.normal(0, 0.01, (16, 2))) * size
    tracks = Tracks(xy, np.ones((rows, 16), bool), np.arange(rows) / 15, np.zeros(16, int), size)
    return rng.integers(256, size=(*size[::-1], 3), dtype=np.uint8), " ".join([_INSTRUCTION] * scale), tracks


def _extract(size: str, _seed: int) -> Work:
    from trajskill_bringup.bench.inputs import clip_file
    from trajskill_perception.demos import open_demo
    from trajskill_perception.extraction import extract_tracks

    return lambda: extract_tracks(open_demo(clip_file(Path(), size)))


def _generate(size: str, seed: int) -> Work:
    """Each instruction is new, so T5 runs every time."""
    from trajskill_core.checkpoint import SHIPPED
    from trajskill_generator.model import VideoGenerator

    generator, (first, instruction, tracks) = VideoGenerator(SHIPPED), request(seed, 1 if size == "small" else 10)
    return lambda: generator.generate(first, f"{instruction} {time.monotonic_ns() % 1000}", tracks)


def _policy_step(size: str, seed: int) -> Work:
    """Its first call includes what comes before one: the scene, the video and its reading."""
    import numpy as np

    from trajskill_core.checkpoint import SHIPPED
    from trajskill_core.robot import Observation
    from trajskill_eval.chain import Chain
    from trajskill_generator.drawing import drawn_tracks
    from trajskill_sim.kitchen import Kitchen
    from trajskill_sim.scene import draw_scene

    chain, scene = Chain(SHIPPED), draw_scene(seed)
    with Kitchen(scene) as kitchen:
        frame = kitchen.render().resized(scene.camera.size if size == "small" else (1824, 1216))
        seen = Observation(0.0, frame, kitchen.joints, kitchen.width, False, False, 0.0)
    ends = frame.camera.project(np.array([scene.move.food.position, scene.move.destination.position]))
    attempt = chain.policy.start(chain.generator.generate(frame.colour, "", drawn_tracks(ends, frame.camera.size)))
    return lambda: attempt(seen)


def _demo(size: str, seed: int) -> Work:
    from trajskill_core.checkpoint import SHIPPED
    from trajskill_eval.report import Stopwatch
    from trajskill_eval.runs import Run
    from trajskill_eval.trials import Protocol, Trial

    protocol = Protocol(moves=1 if size == "small" else 3)
    run, trial = Run(Path("run"), SHIPPED, seed, protocol, Stopwatch()), Trial.draw(seed, protocol)
    return lambda: print(run.simulated(trial, trial.instruction).headline)


def _baseline(module: str, maker: str) -> Callable[[str, int], Work]:
    return lambda _size, _seed: getattr(import_module(f"trajskill_eval.baselines.{module}"), maker)()


CASES: dict[tuple[str, str], tuple[Callable[[str, int], Work], tuple[str, ...]]] = {
    ("extract", "python"): (_extract, ("small", "10x longer", "10x pixels")),
    ("extract", "baseline"): (_baseline("raft", "one_pair"), ("one frame",)),
    ("generate", "python"): (_generate, ("small", "10x")),
    ("generate", "baseline"): (_baseline("stock_cogvideox", "one_video"), ("small",)),
    ("policy step", "python"): (_policy_step, ("small", "10x pixels")),
    ("policy step", "baseline"): (_baseline("diffusion_policy", "one_step"), ("small",)),
    ("demo", "python"): (_demo, ("small", "3 moves")),
}


def measure(folder: Path, seed: int, wanted: Callable[[str, str], bool]) -> Iterator[Row]:
    for (feature, interface), (_, sizes) in CASES.items():
        for size in sizes if wanted(feature, interface) else ():
            try:
                favoured = _AT_THEIR_BEST * (interface == "baseline")
                command = [*favoured, sys.executable, "-m", __name__, feature, interface, size, str(seed)]
                _, peak, printed = run_measured(command, folder)
                cold, warm = json.loads(printed.splitlines()[-1])
                yield Row(feature, interface, size, cold, warm, peak, note_of(printed))
            except TaskError as error:
                yield Row(feature, interface, size, None, None, note=f"no figure: {error}")


def _main(feature: str, interface: str, size: str, seed: str) -> None:
    from trajskill_eval.timing import warm_seconds

    started = time.perf_counter()
    (work := CASES[feature, interface][0](size, int(seed)))()
    print(json.dumps([time.perf_counter() - started, warm_seconds(work)]))


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except TrajSkillError as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(InputError.exit_code)
