"""`trajskill eval kitchen` in this process."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from trajskill_core.errors import InputError
from trajskill_core.skills import Skill
from trajskill_core.workers import spread
from trajskill_eval.replay import load_chain, replay
from trajskill_eval.report import Stopwatch
from trajskill_eval.trials import Protocol, Row, Trial
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.stills import make_skill
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.engines import open_kitchen
from trajskill_sim.referee import Verdict


def _replay(
    checkpoint: Path, protocol: Protocol, trial: Trial, kitchen: AnyKitchen, skill: Skill, watch: Stopwatch
) -> Row:
    """It succeeds when the referee says so and the robot ended without a complaint. `true` is the referee's alone."""
    weights = checkpoint if protocol.executor == "learned" else None
    with trial.stage_again(kitchen, protocol) as (again, moves):
        found = replay(skill, again, moves, weights, watch, mishap=protocol.mishap)
    claimed, true = not found.complaint, found.verdict.success
    row = trial.score(found.verdict.after(found.complaint), not protocol.new_layout)
    row |= {"claimed": claimed, "true": true, "agrees": claimed == true, "false_success": claimed and not true}
    return row | {"steps": list(map(asdict, found.reports)), "mishap": found.mishap}


def run_episode(checkpoint: Path, protocol: Protocol, seed: int) -> Row:
    trial, watch, tracks = Trial.draw(seed, protocol), Stopwatch(), None
    chain = load_chain(checkpoint) if protocol.executor == "learned" else None
    with open_kitchen(protocol.robot, trial.scene) as kitchen:
        try:
            if protocol.control not in ("no-tracks", "text-only"):
                demo = trial.film(kitchen)
                with watch.time("extract"):
                    tracks = extract_tracks(demo, protocol.sampling, seed)
            if tracks and protocol.as_skill:
                skill = make_skill(demo, tracks, trial.instruction)
                return _replay(checkpoint, protocol, trial, kitchen, skill, watch) | {"seconds": watch.seconds}
        except InputError as refusal:
            return trial.score(Verdict.refused(str(refusal))) | {"seconds": watch.seconds}
        assert chain
        outcome = chain.imitate(kitchen, trial.move, trial.instruction, tracks and tracks.only(0), watch)
    step = {"policy_step": round(float(np.median(outcome.step_seconds)), 5)} if outcome.step_seconds else {}
    return trial.score(outcome.verdict) | {"seconds": watch.seconds | step}


def run_episodes(checkpoint: Path, protocol: Protocol, seeds: range, workers: int) -> Iterator[Row]:
    return spread(partial(run_episode, checkpoint, protocol), seeds, workers)
