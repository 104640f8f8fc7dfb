"""The whole job in this process, leaving a run folder: `trajskill demo` and `trajskill run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from trajskill_core.checkpoint import identify
from trajskill_core.files import write_video
from trajskill_core.robot import RATE_HZ
from trajskill_core.timeline import VIEWING_FPS
from trajskill_core.tracks import Tracks
from trajskill_eval.report import Result, Stopwatch, forget_attempt
from trajskill_eval.trials import Trial
from trajskill_perception.demos import Demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.overlay import save_tracks
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.referee import Verdict
from trajskill_sim.staging import path_rms, stage


class Run:
    def __init__(self, out: Path, checkpoint: Path, seed: int, sampling: str, watch: Stopwatch) -> None:
        self.out, self.checkpoint, self.seed, self.sampling, self.watch = out, checkpoint, seed, sampling, watch
        self.identity = identify(checkpoint)

    def simulated(self, trial: Trial, instruction: str) -> Result:
        """A simulated demonstrator shows the seed's task, and the robot repeats it."""
        with Kitchen(trial.scene) as kitchen:
            with self.watch.time("record"):
                demo = trial.film(kitchen)
            result, _ = self._imitate(kitchen, instruction, self.extract(demo).only(0))
        result.save(self.out)
        return result

    def staged(self, move: Tracks, instruction: str) -> Result:
        """The robot repeats one move of a clip filmed anywhere, in a scene staged around its path."""
        staging = stage(move, self.seed)
        with Kitchen(staging.scene) as kitchen:
            result, verdict = self._imitate(kitchen, instruction, staging.tracks)
        result = replace(
            result,
            staged=True,
            path_rms_m=round(path_rms(verdict.carried, staging.path), 4) if verdict.pick else None,
            fitted_path=staging.path.round(4).tolist(),
            carried_path=verdict.carried.round(4).tolist(),
        )
        result.save(self.out)
        return result

    def extract(self, demo: Demo, **options: Any) -> Tracks:
        """`options` are those of `extract_tracks`."""
        with self.watch.time("extract"):
            tracks = extract_tracks(demo, self.sampling, self.seed, **options)
        forget_attempt(self.out)
        save_tracks(demo, tracks, self.out)
        return tracks

    def _imitate(self, kitchen: Kitchen, instruction: str, tracks: Tracks) -> tuple[Result, Verdict]:
        with self.watch.time("load"):
            from trajskill_eval.chain import Chain  # torch is slow to import, and a bad clip should not wait for it

            chain = Chain(self.checkpoint)
        outcome = chain.imitate(kitchen, kitchen.scene.move, instruction, tracks, self.watch)
        write_video(self.out / "generated.mp4", outcome.generated, VIEWING_FPS)
        write_video(self.out / "execution.mp4", outcome.frames, RATE_HZ)
        verdict = outcome.verdict
        return Result(
            verdict.success, verdict.reason, instruction, self.seed, self.watch.seconds, self.identity
        ), verdict
