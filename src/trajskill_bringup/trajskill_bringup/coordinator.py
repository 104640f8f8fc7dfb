"""The coordinator node: serves `imitate`, the whole way from a demonstration to the arm."""

from pathlib import Path
from typing import Any

from trajskill_interfaces.action import ExecuteVideo, ExtractTracks, GenerateVideo, Imitate

from trajskill_core.errors import TrajSkillError
from trajskill_core.progress import part
from trajskill_core.ros.client import Stage
from trajskill_core.ros.node import Job, StageNode
from trajskill_eval.report import Result, Stopwatch, forget_attempt, run_folder

_SHARES = {"extract": (0.0, 0.2), "generate": (0.2, 0.3), "execute": (0.3, 1.0)}


def stages(node: Any) -> dict[str, Stage]:
    return {
        "extract": Stage(node, ExtractTracks, "extract_tracks", "flow"),
        "generate": Stage(node, GenerateVideo, "generate_video", "generator"),
        "execute": Stage(node, ExecuteVideo, "execute_video", "policy"),
    }


class CoordinatorNode(StageNode):
    def __init__(self) -> None:
        super().__init__("coordinator")
        self._stages = stages(self)
        self.serve(Imitate, "imitate", self._imitate)

    def _imitate(self, job: Job) -> None:
        goal, watch = job.goal, Stopwatch()
        weights: dict[str, str] = {}
        folder = run_folder(Path(goal.folder) if goal.folder else None)
        job.result.folder = str(folder)

        def run(name: str, **fields: Any) -> Any:
            job.feedback.stage = name
            job.handle.publish_feedback(job.feedback)  # a stage can be shorter than a heartbeat
            with watch.time(name):
                return self._stages[name].start(folder=str(folder), **fields).wait(part(job.progress, *_SHARES[name]))

        for stage in self._stages.values():
            stage.require()
        tracks = run("extract", demo=goal.demo, sampling=goal.sampling, seed=goal.seed).tracks
        forget_attempt(folder)
        try:
            generated = run("generate", tracks=tracks, instruction=goal.instruction, seed=goal.seed)
            weights["generator"] = generated.checkpoint
            weights["policy"] = run("execute", video=generated.video).checkpoint
        except TrajSkillError as error:
            Result(False, str(error), goal.instruction, goal.seed, watch.seconds, weights).save(folder)
            raise
        Result(None, "", goal.instruction, goal.seed, watch.seconds, weights).save(folder)


main = CoordinatorNode.main
