"""The coordinator node: serves `imitate`, the whole way from a demonstration to the arm, and shows its previews."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import Image
from trajskill_interfaces.action import ExecuteVideo, ExtractTracks, GenerateVideo, Imitate

from trajskill_core import names
from trajskill_core.arrays import Array
from trajskill_core.errors import InputError, TrajSkillError
from trajskill_core.progress import part
from trajskill_core.ros.client import Stage
from trajskill_core.ros.messages import image_message, tracks_of
from trajskill_core.ros.node import LATCHED, STEADY, Job, StageNode
from trajskill_core.timeline import VIEWING_FPS
from trajskill_core.tracks import Tracks
from trajskill_eval.report import Result, Stopwatch, forget_attempt, run_folder
from trajskill_perception.demos import open_demo

_SHARES = {"extract": (0.0, 0.2), "generate": (0.2, 0.3), "execute": (0.3, 1.0)}
_STILL_SIZE = (384, 256)


def stages(node: Any) -> dict[str, Stage]:
    return {
        "extract": Stage(node, ExtractTracks, "extract_tracks", "flow"),
        "generate": Stage(node, GenerateVideo, "generate_video", "generator"),
        "execute": Stage(node, ExecuteVideo, "execute_video", "policy"),
    }


def _before_and_after(job: Job, tracks: Tracks) -> tuple[Array, Array]:
    """The demonstration's pictures at the tracks' first and last rows."""
    origin = None
    for seconds, image in open_demo(Path(job.goal.demo)).frames():
        job.check()
        origin = seconds if origin is None else origin
        if seconds - origin <= tracks.time[0] + 1e-4:
            before = image
        if seconds - origin >= tracks.time[-1] - 1e-4:
            break
    return before, image


class CoordinatorNode(StageNode):
    def __init__(self) -> None:
        super().__init__("coordinator")
        self._stages, self.patience = stages(self), self.cell("client_timeout").client_timeout
        self._overlay = self.create_publisher(Image, names.PREVIEW_TRACKS, LATCHED)
        self._screen = self.create_publisher(Image, names.PREVIEW_VIDEO, 1)
        self._video: Iterator[Image] = iter(())
        self.create_timer(1 / VIEWING_FPS, self._play, clock=STEADY)
        self.serve(Imitate, "imitate", self._imitate)

    def _play(self) -> None:
        if self._screen.get_subscription_count() and (frame := next(self._video, None)):
            self._screen.publish(frame)

    def _show(self, tracks: Tracks, image: Array) -> None:
        canvas, lines = image.copy(), tracks.resized(image.shape[1::-1]).xy.round().astype(np.int32).swapaxes(0, 1)
        cv2.polylines(canvas, list(lines.copy()), False, (255, 40, 160), 1, cv2.LINE_AA)
        self._overlay.publish(image_message(canvas))

    def _imitate(self, job: Job) -> None:
        goal, watch = job.goal, Stopwatch()
        weights: dict[str, str] = {}
        folder = run_folder(Path(goal.folder) if goal.folder else None)
        job.result.folder = str(folder)

        def save(success: bool | None, reason: str) -> None:
            Result(success, reason, goal.instruction, goal.seed, watch.seconds, weights, goal.dry_run).save(folder)

        def run(name: str, **fields: Any) -> Any:
            job.feedback.stage, share = name, part(job.progress, *_SHARES[name])
            job.handle.publish_feedback(job.feedback)  # a stage can be shorter than a heartbeat

            def relay(fraction: float) -> None:
                job.feedback.awaiting_enable = getattr(call.feedback, "awaiting_enable", False)
                share(fraction)

            with watch.time(name):
                job.check()
                call = self._stages[name].start(folder=str(folder), **fields)
                return call.wait(relay)

        for stage in self._stages.values():
            stage.require()
        found = None
        try:
            found = run("extract", demo=goal.demo, sampling=goal.sampling, seed=goal.seed).tracks
            forget_attempt(folder)
            save(False, "The run has not ended, or its coordinator was killed.")
            if not (tracks := tracks_of(found)):
                raise InputError(f"{goal.demo} gave no tracks.")
            stills = _before_and_after(job, tracks)
            self._show(tracks, stills[0])
            before, after = (image_message(cv2.resize(s, _STILL_SIZE, interpolation=cv2.INTER_AREA)) for s in stills)
            generated = run("generate", tracks=found, instruction=goal.instruction, seed=goal.seed)
            weights["generator"], self._video = generated.checkpoint, cycle(generated.video)
            shown = {"tracks": found, "before": before, "after": after}
            weights["policy"] = run("execute", video=generated.video, dry_run=goal.dry_run, **shown).checkpoint
        except TrajSkillError as error:
            for unfinished in folder.glob(".partial-*"):  # a killed node's
                unfinished.unlink(missing_ok=True)
            if found:  # until then the folder is an earlier run's, if anyone's
                save(False, str(error))
            raise
        save(None, "")


main = CoordinatorNode.main
