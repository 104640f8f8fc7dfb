"""One `perform_skill` goal of the policy node."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from trajskill_interfaces.msg import StepReport

from trajskill_core.arrays import Array
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.episodes import Rig
from trajskill_core.errors import TaskError
from trajskill_core.files import write_video
from trajskill_core.growing import growing
from trajskill_core.robot import RATE_HZ, Observation
from trajskill_core.ros.job import Job
from trajskill_core.ros.messages import colour_image, tracks_message
from trajskill_core.skills import Skill, check_executor
from trajskill_core.timeline import VIEWING_FPS
from trajskill_core.tracks import Tracks
from trajskill_policy import preflight
from trajskill_policy.execution import Agent
from trajskill_policy.safety import Limits
from trajskill_policy.skills.collecting import Keeper, collect
from trajskill_policy.skills.errands import Errand
from trajskill_policy.skills.geometric import plan_geometrically
from trajskill_policy.skills.learned import plan_learned
from trajskill_policy.skills.steps import Performance

if TYPE_CHECKING:
    from trajskill_policy.node import PolicyNode

_PLANNED = 0.01  # the progress that says so
_UNWATCHED = 3.0  # seconds of planning after which the scene is checked for a person again


class SkillGoal:
    """It is the `Body` of its own performance."""

    def __init__(self, node: "PolicyNode", job: Job) -> None:
        self._node, self._job, self._goal, self._skill = node, job, job.goal, Skill.load(Path(job.goal.skill))
        self._limits, self._attended, self._generated = Limits(node.settings), 0.0, list[Array]()
        self._task, self._learned = job.goal.instruction or self._skill.instruction, job.goal.executor == "learned"

    def watch(self) -> list[Observation]:
        seen, self._attended = self._node.watch_still(self._job), time.monotonic()
        return seen

    def drive(self, agent: Agent) -> None:
        if time.monotonic() - self._attended > _UNWATCHED:
            self.watch()
        try:
            self._node.drive(self._job, agent, self._limits, lambda _: self._job.check())
        finally:
            self._attended = time.monotonic()

    def _generate(self, errand: Errand) -> Agent:
        node, goal = self._node, self._goal
        node.policy.check_camera(errand.look.frame.camera)
        seed, videos = goal.seed + len(self._generated), []

        def attempt_for(tracks: Tracks) -> Agent:
            call = node.generator.start(tracks=tracks_message(tracks), instruction=self._task, seed=seed)
            made = call.wait(lambda _: self._job.check())
            videos.append(np.array([colour_image(image) for image in made.video]))
            self._job.result.generator, self._job.result.policy = made.checkpoint, node.policy.identity
            return node.policy.start(videos[-1])

        agent = plan_learned(errand, attempt_for)
        self._generated += list(videos[-1])
        if goal.folder:
            write_video(Path(goal.folder, "generated.mp4"), self._generated, VIEWING_FPS)
        return agent

    def _show(self, performance: Performance, plan: Callable[[Errand], Agent]) -> None:
        """Every step that can be planned now, as its executor would take it."""
        plans, seen = [], performance.seen
        for errand in performance.preview(can_push=not self._learned):
            agent = plan(errand)
            with suppress(TaskError):  # a plan that is refused is shown too, and made again in its turn
                agent(seen)
            plans.append(preflight.plan_of(agent))
        self._node.show(self._goal.folder, seen.frame, plans)
        self._generated = []
        self._job.progress(_PLANNED)

    def run(self) -> None:
        node, goal, job = self._node, self._goal, self._job
        check_executor(goal.executor, keeping=bool(goal.dataset or goal.repeats > 1))
        plan = self._generate if self._learned else plan_geometrically
        real = not goal.dry_run and node.admit(self._learned)
        performance = Performance(self._skill, self, node.settings, goal.as_shown)
        with ExitStack() as stack:
            if keeping := goal.dataset and not goal.dry_run:
                origin, rig = (
                    {"data": "real" if real else "simulated", "depth": True},
                    Rig(node.settings.robot_type, RATE_HZ, MODEL_SIZE),
                )
                keeper = Keeper(stack.enter_context(growing(Path(goal.dataset), origin, rig)), self._task)
                stack.callback(lambda: setattr(job.result, "episodes", keeper.kept))
            self._show(performance, plan)
            if goal.dry_run:
                return
            if real:
                node.await_enable(job)
                performance.look_again()  # whoever enabled it may have had a hand in the scene
            self._limits = stack.enter_context(
                node.pacing(real, hash((self._skill.tracks.xy.tobytes(), goal.executor)))
            )
            stack.enter_context(node.new_film(goal.folder))
            stack.callback(lambda: job.result.steps.extend(StepReport(**asdict(one)) for one in performance.reports))
            if keeping:
                collect(performance, keeper, max(goal.repeats, 1), goal.seed, job.progress)
            else:
                steps = len(performance.steps)
                performance.run(plan, not self._learned, lambda: job.progress(len(performance.reports) / steps))
