"""The whole job in this process, leaving a run folder: `trajskill demo` and `trajskill run`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from trajskill_core.arrays import Array
from trajskill_core.checkpoint import identify
from trajskill_core.files import write_video
from trajskill_core.robot import RATE_HZ
from trajskill_core.skills import Skill
from trajskill_core.timeline import VIEWING_FPS
from trajskill_core.tracks import Tracks
from trajskill_eval.replay import load_chain, replay
from trajskill_eval.report import Result, Stopwatch, forget_attempt
from trajskill_eval.trials import Protocol, Trial
from trajskill_perception.demos import Demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.overlay import save_tracks
from trajskill_perception.stills import make_skill
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.engines import open_kitchen
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.referee import Verdict
from trajskill_sim.scene import Move
from trajskill_sim.staging import path_rms, stage


class Run:
    def __init__(self, out: Path, checkpoint: Path, seed: int, protocol: Protocol, watch: Stopwatch) -> None:
        self.out, self.checkpoint, self.seed, self.protocol, self.watch = out, checkpoint, seed, protocol, watch
        self.identity = identify(checkpoint) if protocol.executor == "learned" else {}

    def simulated(self, trial: Trial, instruction: str) -> Result:
        """A simulated demonstrator shows the seed's task, and the robot repeats it."""
        with open_kitchen(self.protocol.robot, trial.scene) as kitchen:
            with self.watch.time("record"):
                demo = trial.film(kitchen)
            tracks = self.extract(demo)
            if self.protocol.as_skill:
                with trial.stage_again(kitchen, self.protocol) as (again, moves):
                    result, _ = self._replay(again, moves, make_skill(demo, tracks, instruction))
            else:
                result, _ = self._imitate(kitchen, instruction, tracks.only(0))
        result.save(self.out)
        return result

    def staged(self, move: Tracks, instruction: str) -> Result:
        """The robot repeats one move of a clip filmed anywhere, in a scene staged around its path."""
        staging = stage(move, self.seed, can_push=self.protocol.as_skill)
        with Kitchen(staging.scene) as kitchen:
            if self.protocol.as_skill:
                result, verdict = self._replay(kitchen, [staging.scene.move], staging.skill(kitchen, instruction))
            else:
                result, verdict = self._imitate(kitchen, instruction, staging.tracks)
        result = replace(
            result,
            staged=True,
            path_rms_m=round(path_rms(verdict.carried, staging.path), 4) if len(verdict.carried) > 1 else None,
            fitted_path=staging.path.round(4).tolist(),
            carried_path=verdict.carried.round(4).tolist(),
        )
        result.save(self.out)
        return result

    def extract(self, demo: Demo, **options: Any) -> Tracks:
        """`options` are those of `extract_tracks`."""
        with self.watch.time("extract"):
            tracks = extract_tracks(demo, self.protocol.sampling, self.seed, **options)
        forget_attempt(self.out)
        save_tracks(demo, tracks, self.out)
        return tracks

    def _conclude(self, verdict: Verdict, instruction: str, generated: Sequence[Array], frames: list[Array]) -> Result:
        if len(generated):
            write_video(self.out / "generated.mp4", generated, VIEWING_FPS)
        write_video(self.out / "execution.mp4", frames, RATE_HZ)
        return Result(verdict.success, verdict.reason, instruction, self.seed, self.watch.seconds, self.identity)

    def _imitate(self, kitchen: AnyKitchen, instruction: str, tracks: Tracks) -> tuple[Result, Verdict]:
        with self.watch.time("load"):
            chain = load_chain(self.checkpoint)
        outcome = chain.imitate(kitchen, kitchen.scene.move, instruction, tracks, self.watch)
        return self._conclude(outcome.verdict, instruction, list(outcome.generated), outcome.frames), outcome.verdict

    def _replay(self, kitchen: AnyKitchen, moves: list[Move], skill: Skill) -> tuple[Result, Verdict]:
        found = replay(skill, kitchen, moves, self.checkpoint if self.identity else None, self.watch)
        result = self._conclude(
            verdict := found.verdict.after(found.complaint), skill.instruction, found.generated, found.frames
        )
        return replace(result, executor=self.protocol.executor, steps=list(map(asdict, found.reports))), verdict
