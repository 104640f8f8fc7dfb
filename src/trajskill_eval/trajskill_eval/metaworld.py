"""`trajskill eval metaworld`: a sphere's demonstration, tracks, a generated video and the policy, on 50 tasks."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from trajskill_core.errors import InputError
from trajskill_core.files import write_video
from trajskill_core.timeline import VIEWING_FPS
from trajskill_core.tracks import Tracks
from trajskill_core.workers import spread
from trajskill_eval.report import Stopwatch
from trajskill_eval.summary import interval
from trajskill_generator.model import VideoGenerator
from trajskill_perception.agent import agent_tracks
from trajskill_perception.demos import Demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.overlay import save_tracks
from trajskill_policy.model import Policy
from trajskill_sim.metaworld.demonstration import film
from trajskill_sim.metaworld.tasks import INSTRUCTIONS, TIERS
from trajskill_sim.metaworld.world import PERIODS, RATE_HZ, REPEAT, ROBOT, Sight, World, scripted_command, world_of

Row = dict[str, Any]


@dataclass(frozen=True)
class Protocol:
    checkpoint: Path
    control: str = "none"  # or text-only
    sampling: str = "object"
    failures: Path | None = None  # a folder for the videos of failed episodes


@cache
def _models(checkpoint: Path) -> tuple[VideoGenerator, Policy]:
    return VideoGenerator(checkpoint, [ROBOT]), Policy(checkpoint, [ROBOT])


def _expert_succeeds(world: World, seed: int) -> bool:
    """MetaWorld's own expert, at every step and on true state."""
    world.reset(seed)
    for _ in range(PERIODS * REPEAT):
        world.step_once(scripted_command(world.task, world.truth))
        if world.succeeded:
            break
    return world.succeeded


def _tracks(demo: Demo, sampling: str, seed: int) -> tuple[Tracks, str]:
    """The object's tracks; or, where the extractor sees no one object move, the sphere's."""
    try:
        tracks = extract_tracks(demo, sampling, seed, backbone=False)  # which knows people, and there are none
    except InputError:
        if sampling == "paper":
            raise
        return agent_tracks(demo), "agent"
    return (tracks, "object") if tracks.moves == 1 else (agent_tracks(demo), "agent")


def run_episode(protocol: Protocol, job: tuple[str, int]) -> Row:
    (task, seed), (generator, policy) = job, _models(protocol.checkpoint)
    world, watch, tracks = world_of(task), Stopwatch(), None
    row = {"task": task, "seed": seed, "expert": _expert_succeeds(world, seed), "seconds": watch.seconds}
    if protocol.control != "text-only":
        with watch.time("record"):
            frames = film(world, seed)
        if frames is None:
            return row | {"success": False, "reason": "no demonstration succeeded in this layout"}
        demo = Demo(f"the demonstration of {task}", lambda: frames)
        try:
            with watch.time("extract"):
                tracks, row["tracks_on"] = _tracks(demo, protocol.sampling, seed)
        except InputError as refusal:
            return row | {"success": False, "reason": str(refusal)}

    world.reset(seed)
    with watch.time("generate"):
        video = generator.generate(world.look().frame.colour, INSTRUCTIONS[task], tracks, seed)
    attempt, seen = policy.start(video), list[Sight]()
    with watch.time("execute"):
        while len(seen) < PERIODS and not world.succeeded:
            seen.append(world.look())
            world.step(attempt(seen[-1])[0])
    if protocol.failures and not world.succeeded:
        folder = protocol.failures / f"{task}-{seed}"
        write_video(folder / "generated.mp4", video, VIEWING_FPS)
        write_video(folder / "execution.mp4", (sight.frame.colour for sight in seen), RATE_HZ)
        if tracks:
            save_tracks(demo, tracks, folder)
    reason = "" if world.succeeded else f"not done in {PERIODS * REPEAT} steps"
    return row | {"success": world.succeeded, "reason": reason, "steps": len(seen) * REPEAT}


def run_episodes(protocol: Protocol, tasks: list[str], seeds: range, workers: int, journal: Path) -> Iterator[Row]:
    """Every row, first those that an interrupted run left in `journal`. It is removed once all are done."""
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []  # a kill may have cut the last one
    done = {(row["task"], row["seed"]): row for row in map(json.loads, lines)}
    jobs = [(task, seed) for task in tasks for seed in seeds]
    yield from (done[job] for job in jobs if job in done)
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a", buffering=1) as file:
        file.truncate(sum(len(line) + 1 for line in lines))
        left = [job for job in jobs if job not in done]
        for row in spread(partial(run_episode, protocol), left, workers, together=min(len(seeds), 10)):
            print(json.dumps(row), file=file)
            yield row
    journal.unlink()


def _tier_mean(rates: dict[str, Any]) -> Any:
    """The mean over tiers of the mean over each tier's tasks."""
    tiers = ([rates[task] for task in tasks if task in rates] for tasks in TIERS.values())
    return np.mean([np.mean(tier, axis=0) for tier in tiers if tier], axis=0)


def _rate(rows: list[Row]) -> dict[str, Any]:
    hits = sum(row["success"] for row in rows)
    found = {"success": hits / len(rows), "count": [hits, len(rows)], "interval": interval(hits, len(rows))}
    return found | {"expert": float(np.mean([row["expert"] for row in rows]))}


def summarise(protocol: Protocol, rows: list[Row]) -> dict[str, Any]:
    """The tier mean's interval is a bootstrap over each task's episodes; the others are Wilson's."""
    by_task = {task: found for task in INSTRUCTIONS if (found := [row for row in rows if row["task"] == task])}
    details, rng = {task: _rate(found) for task, found in by_task.items()}, np.random.default_rng(0)
    rates = {task: found["success"] for task, found in details.items()}
    drawn = {task: rng.binomial(len(by_task[task]), rate, 4000) / len(by_task[task]) for task, rate in rates.items()}
    tiers = {tier: found for tier, tasks in TIERS.items() if (found := [row for row in rows if row["task"] in tasks])}
    return {key: value for key, value in asdict(protocol).items() if isinstance(value, str)} | {
        "episodes": len(rows),
        "tier_mean": float(_tier_mean(rates)),
        "tier_mean_interval": np.percentile(_tier_mean(drawn), [2.5, 97.5]).round(4).tolist(),
        "expert_tier_mean": float(_tier_mean({task: found["expert"] for task, found in details.items()})),
        "tiers": {tier: _rate(found) for tier, found in tiers.items()},
        "tasks": rates,
        "task_details": details,
        "rows": rows,
    }


def describe(summary: dict[str, Any]) -> str:
    def line(name: str, rate: dict[str, Any]) -> str:
        (hits, count), (low, high) = rate["count"], rate["interval"]
        ours = f"{hits:>4}/{count:<4}{rate['success']:>7.1%}  ({low:>5.1%} to {high:>6.1%})"
        return f"{name:<28}{ours}  expert {rate['expert']:.1%}"

    low, high = summary["tier_mean_interval"]
    mean = f"tier mean {summary['tier_mean']:.1%} ({low:.1%} to {high:.1%}); experts {summary['expert_tier_mean']:.1%}"
    return "\n".join([*(line(*entry) for part in ("task_details", "tiers") for entry in summary[part].items()), mean])
