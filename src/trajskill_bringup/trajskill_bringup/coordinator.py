"""The coordinator node: serves `imitate`, the whole way from a demonstration to the arm, and shows its previews."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import Image
from trajskill_interfaces.action import ExecuteVideo, ExtractTracks, GenerateVideo, Imitate, PerformSkill

from trajskill_bringup.late_overlay import LateOverlay
from trajskill_core import names
from trajskill_core.arrays import Array
from trajskill_core.errors import InputError, TrajSkillError
from trajskill_core.progress import part
from trajskill_core.ros.client import Call, Stage
from trajskill_core.ros.job import Job
from trajskill_core.ros.messages import image_message
from trajskill_core.ros.node import STEADY, StageNode
from trajskill_core.ros.topics import LATCHED
from trajskill_core.skills import Skill, check_executor
from trajskill_core.timeline import VIEWING_FPS
from trajskill_core.tracks import Tracks
from trajskill_eval.report import Result, Stopwatch, forget_attempt, run_folder
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import with_depth
from trajskill_perception.stills import make_skill

_SHARES = {"extract": (0.0, 0.2), "generate": (0.2, 0.3), "execute": (0.3, 1.0)}


def stages(node: Any) -> dict[str, Stage]:
    return {
        "extract": Stage(node, ExtractTracks, "extract_tracks", "flow"),
        "generate": Stage(node, GenerateVideo, "generate_video", "generator"),
        "execute": Stage(node, ExecuteVideo, "execute_video", "policy"),
        "perform": Stage(node, PerformSkill, "perform_skill", "policy"),
    }


class CoordinatorNode(StageNode):
    def __init__(self) -> None:
        super().__init__("coordinator")
        self._stages, self.patience = stages(self), self.cell("client_timeout").client_timeout
        self._overlay = self.create_publisher(Image, names.PREVIEW_TRACKS, LATCHED)
        self._screen = self.create_publisher(Image, names.PREVIEW_VIDEO, 1)
        self._video: Iterator[Image] = iter(())
        self.create_timer(1 / VIEWING_FPS, self._play, clock=STEADY)
        import_module("trajskill_perception.bags")  # now, or the first goal would wait half a second for it
        self.serve(Imitate, "imitate", self._imitate)

    def _play(self) -> None:
        if self._screen.get_subscription_count() and (frame := next(self._video, None)):
            self._screen.publish(frame)

    def _show(self, tracks: Tracks, image: Array) -> None:
        canvas, lines = image.copy(), tracks.resized(image.shape[1::-1]).xy.round().astype(np.int32).swapaxes(0, 1)
        cv2.polylines(canvas, list(lines.copy()), False, (255, 40, 160), 1, cv2.LINE_AA)
        self._overlay.publish(image_message(canvas))

    def _imitate(self, job: Job) -> None:
        check_executor(job.goal.executor, keeping=bool(job.goal.dataset or job.goal.repeats > 1))
        if bool(job.goal.demo) == bool(job.goal.skill):
            raise InputError("The goal needs a demo or a skill, and not both.")
        for stage in self._stages.values():
            stage.require()
        run = _Run(job, self._stages)
        try:
            if job.goal.skill:
                self._replay(run, Path(job.goal.skill), as_shown=False)
            else:
                self._repeat(run)
        except TrajSkillError as error:
            for unfinished in run.folder.glob(".partial-*"):  # a killed node's
                unfinished.unlink(missing_ok=True)
            if run.begun:  # until then the folder is an earlier run's, if anyone's
                run.save(False, str(error))
            raise
        run.save(True if job.result.steps else None, "")

    def _repeat(self, run: "_Run") -> None:
        goal = run.job.goal
        found = run.call("extract", demo=goal.demo, sampling=goal.sampling, seed=goal.seed, move=-1, bare=True).tracks
        run.begin()
        tracks, demo = Tracks.load(run.folder / "tracks.npz"), open_demo(Path(goal.demo))
        if tracks.moves > 1 or goal.executor != "learned":
            with LateOverlay(demo, tracks := with_depth(tracks, demo), run.folder) as overlay:
                make_skill(demo, tracks, goal.instruction).save(path := run.folder / "demo.skill.npz")
                run.on_progress = overlay.start
                return self._replay(run, path, as_shown=True)
        assert tracks.ends is not None
        self._show(tracks, tracks.ends[0])
        shown = {"tracks": found, "before": image_message(tracks.ends[0]), "after": image_message(tracks.ends[1])}
        with LateOverlay(demo, tracks, run.folder) as overlay:
            generated = run.call("generate", tracks=found, instruction=goal.instruction, seed=goal.seed)
            overlay.start()  # only now, since the generator takes every core
            run.weights["generator"], self._video = generated.checkpoint, cycle(generated.video)
            run.weights["policy"] = run.call("execute", video=generated.video, dry_run=goal.dry_run, **shown).checkpoint

    def _replay(self, run: "_Run", path: Path, as_shown: bool) -> None:
        skill, goal = Skill.load(path), run.job.goal
        if not run.begun:
            run.begin()
            skill.tracks.save(run.folder / "tracks.npz")
        self._show(skill.tracks, skill.colour[0])
        passed = ("executor", "instruction", "seed", "dry_run", "dataset", "repeats")
        try:
            run.call("perform", skill=str(path), as_shown=as_shown, **{name: getattr(goal, name) for name in passed})
        finally:
            if run.latest and (ended := run.latest.result) and hasattr(ended, "steps"):
                run.job.result.steps, run.episodes = ended.steps, ended.episodes
                run.weights = {"generator": ended.generator, "policy": ended.policy} if ended.policy else {}


class _Run:
    """One goal's calls to the stages, and its run folder."""

    def __init__(self, job: Job, stages: dict[str, Stage]) -> None:
        self.job, self._stages, self._watch = job, stages, Stopwatch()
        self.folder = run_folder(Path(job.goal.folder) if job.goal.folder else None)
        job.result.folder, self.begun, self.weights, self.episodes = str(self.folder), False, dict[str, str](), 0
        self.latest: Call | None = None
        self.on_progress: Callable[[], object] = lambda: None  # called while a stage reports any

    def begin(self) -> None:
        forget_attempt(self.folder)
        (self.folder / "overlay.mp4").unlink(missing_ok=True)
        self.begun = True
        self.save(False, "The run has not ended, or its coordinator was killed.")

    def save(self, success: bool | None, reason: str) -> None:
        goal = self.job.goal
        steps = [{name: getattr(s, name) for name in s.get_fields_and_field_types()} for s in self.job.result.steps]
        result = Result(success, reason, goal.instruction, goal.seed, self._watch.seconds, self.weights, goal.dry_run)
        replace(result, executor=goal.executor, steps=steps, episodes_kept=self.episodes).save(self.folder)

    def call(self, name: str, **fields: Any) -> Any:
        job, shown = self.job, "execute" if name == "perform" else name
        share = part(job.progress, *_SHARES[shown])
        job.announce(stage=shown)

        def relay(fraction: float) -> None:
            job.announce(awaiting_enable=getattr(call.feedback, "awaiting_enable", False))
            share(fraction)
            if fraction:
                self.on_progress()

        with self._watch.time(shown):
            job.check()
            self.latest = call = self._stages[name].start(folder=str(self.folder), **fields)
            return call.wait(relay)


main = CoordinatorNode.main
