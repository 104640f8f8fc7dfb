"""`trajskill eval kitchen` in this process."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import torch

from trajskill_core.errors import InputError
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
                    tracks = extract_tracks(demo, protocol.sampling, seed)
            except InputError as refusal:
                return trial.score(Verdict.refused(str(refusal))) | {"seconds": watch.seconds}
        outcome = chain.imitate(kitchen, trial.move, trial.instruction, tracks, watch)
    step = {"policy_step": round(float(np.median(outcome.step_seconds)), 5)}
    return trial.score(outcome.verdict) | {"seconds": watch.seconds | step}


def _use_one_thread() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def run_episodes(checkpoint: Path, protocol: Protocol, seeds: range, workers: int) -> Iterator[Row]:
    episode = partial(run_episode, checkpoint, protocol)
    if min(workers, len(seeds)) == 1:
        yield from map(episode, seeds)
        return
    with ProcessPoolExecutor(min(workers, len(seeds)), multiprocessing.get_context("spawn"), _use_one_thread) as pool:
        yield from pool.map(episode, seeds)
