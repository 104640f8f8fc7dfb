"""`trajskill eval kitchen` in this process."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from trajskill_core.errors import InputError
from trajskill_core.workers import spread
from trajskill_eval.chain import Chain
from trajskill_eval.report import Stopwatch
from trajskill_eval.trials import Protocol, Row, Trial
from trajskill_perception.extraction import extract_tracks
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.referee import Verdict

_chain = cache(Chain)


def run_episode(checkpoint: Path, protocol: Protocol, seed: int) -> Row:
    chain, trial, watch, tracks = _chain(checkpoint), Trial.draw(seed, protocol), Stopwatch(), None
    with Kitchen(trial.scene) as kitchen:
        if protocol.control not in ("no-tracks", "text-only"):
            demo = trial.film(kitchen)
            try:
                with watch.time("extract"):
                    tracks = extract_tracks(demo, protocol.sampling, seed).only(0)
            except InputError as refusal:
                return trial.score(Verdict.refused(str(refusal))) | {"seconds": watch.seconds}
        outcome = chain.imitate(kitchen, trial.move, trial.instruction, tracks, watch)
    step = {"policy_step": round(float(np.median(outcome.step_seconds)), 5)}
    return trial.score(outcome.verdict) | {"seconds": watch.seconds | step}


def run_episodes(checkpoint: Path, protocol: Protocol, seeds: range, workers: int) -> Iterator[Row]:
    return spread(partial(run_episode, checkpoint, protocol), seeds, workers)
