"""The policy node: the only one that commands the arm. It executes videos and skills, homes and recovers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from nav_msgs.msg import Path as PathMessage
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from trajskill_interfaces.action import ExecuteVideo, GenerateVideo, Home, PerformSkill, Recover

from trajskill_core import names
from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.cell import NODE_SETTINGS
from trajskill_core.checkpoint import Checkpoint
from trajskill_core.errors import FaultError, InputError, TaskError, TrajSkillError, UnavailableError
from trajskill_core.files import write_png
from trajskill_core.progress import Progress
from trajskill_core.robot import EMPTY_WIDTH, Observation
from trajskill_core.ros.client import Stage
from trajskill_core.ros.job import Job
from trajskill_core.ros.messages import colour_image, pose_message, tracks_of
from trajskill_core.ros.node import STEADY, StageNode
from trajskill_core.ros.topics import LATCHED
from trajskill_policy import preflight
from trajskill_policy.execution import TIME_LIMIT, Agent, execute
from trajskill_policy.filming import Film
from trajskill_policy.homing import go_home
from trajskill_policy.lookout import Lookout
from trajskill_policy.permission import Permission, check_weights
from trajskill_policy.recovery import Recovery
from trajskill_policy.ros_robot import RosRobot
from trajskill_policy.safety import Limits
from trajskill_policy.skill_goal import SkillGoal


class PolicyNode(StageNode):
    def __init__(self) -> None:
        super().__init__("policy")
        self.settings, self._checkpoint = self.cell(*NODE_SETTINGS), self.checkpoint()
        self._simulated = self.parameter("simulated", False, "The arm is the simulator node's; checked at each goal")
        self.patience, self._film = self.settings.client_timeout, Film("")
        self.generator = Stage(self, GenerateVideo, "generate_video", "generator")
        self._robot, self._permission = RosRobot(self, self.settings), Permission(self.settings)
        self._lookout = Lookout(self._robot)
        self._recovery = Recovery(self, self.settings, self._robot.arm)
        self._path = self.create_publisher(PathMessage, names.PREVIEW_PATH, LATCHED)
        self.create_service(Trigger, "enable", self._enable)
        if self.settings.calibration:
            self._static = self.create_publisher(TFMessage, "/tf_static", LATCHED)
            self._linking = self.create_timer(2.0, self._publish_calibration, clock=STEADY)

    def configure(self) -> None:
        import torch  # slow, and the node should show in the graph meanwhile

        from trajskill_policy.model import Policy

        torch.set_num_threads(1)  # a step is too small to share, and the other nodes need the cores
        self.policy = Policy(self._checkpoint)
        self._cards = [Checkpoint.open(self._checkpoint, name).card for name in ("generator", "policy")]
        self.serve(Home, "home", self._home)
        self.serve(Recover, "recover", self._recover)
        self.serve(PerformSkill, "perform_skill", lambda job: SkillGoal(self, job).run())
        self.serve(ExecuteVideo, "execute_video", self._execute)

    def status(self) -> tuple[str, dict[str, object]]:
        figures: dict[str, object] = {"policy step s": round(self._film.step_seconds, 4)}
        if (received := self._robot.arm.robot_state) and received.messages:
            figures["control success rate"] = received.messages[-1].control_command_success_rate
        if reactions := list(self._robot.reactions):
            figures |= {
                "commands timed": len(reactions),
                "picture to command p99 s": round(np.percentile(reactions, 99), 4),
            }
        return self._permission.fault, figures

    def _publish_calibration(self) -> None:
        with suppress(InputError):  # the driver's own frames have not come yet
            if link := self._robot.camera.calibration_link():
                self._static.publish(link)
                self._linking.cancel()

    def _enable(self, _request: Any, _response: Any) -> Any:
        enabled = self._permission.enable()
        return Trigger.Response(success=enabled, message="" if enabled else "No goal is waiting to be enabled.")

    def _recover(self, _job: Job) -> None:
        self._recovery.run()
        self._robot.gripper.forget()
        self._robot.gripper.begin()
        self._permission.fault = ""

    def _is_real(self) -> bool:
        """Any doubt counts as real."""
        return not (self._simulated and self._robot.arm.is_simulator())

    def await_enable(self, job: Job) -> None:
        if self.get_parameter("use_sim_time").value:
            raise InputError("This arm is not the simulator's, so its clock is not either. Unset use_sim_time.")
        self.get_logger().warning("Waiting for `trajskill enable`. Stand clear, with a hand on the stop button.")

        def waiting() -> None:
            job.announce(awaiting_enable=True)  # only once an enable would be taken
            job.check()

        self._lookout.during(self._permission.await_enable, waiting)
        job.announce(awaiting_enable=False)

    @contextmanager
    def _in_control(self) -> Iterator[None]:
        """Around every motion. It has real-time priority, if this user may take that. Surprises latch too."""
        with suppress(PermissionError):  # on Linux, for this thread alone
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
        try:
            self._robot.take_over()
            yield
        except Exception as error:
            if isinstance(error, FaultError | UnavailableError) or not isinstance(error, TrajSkillError):
                self._permission.latch(str(error))
            self.report(error)
            raise
        finally:
            self._robot.arm.finish()
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

    def _home(self, job: Job) -> None:
        robot = self._robot
        if real := self.admit(learned=False):
            self.await_enable(job)
            with suppress(UnavailableError, InputError):  # a lost camera is one reason to go home
                self._lookout.check_pictures()
        robot.begin(job.check)
        with self._in_control():
            go_home(robot, Limits(self.settings, self._permission.pace(real, None)), job.goal.release)

    def watch_still(self, job: Job) -> list[Observation]:
        return self._lookout.watch(job.check)

    def show(self, folder: str, frame: Frame, plans: Sequence[tuple[Array, Array]]) -> None:
        path = np.concatenate([path[::4] for path, _ in plans])
        header, poses = Header(frame_id=self.settings.base), np.tile(np.eye(4), (len(path), 1, 1))
        poses[:, :3, 3] = path
        self._path.publish(PathMessage(header=header, poses=[pose_message(pose, header) for pose in poses]))
        if folder:
            write_png(Path(folder, "plan.png"), preflight.draw_plans(frame, plans))

    def admit(self, learned: bool) -> bool:
        """Raises unless the arm may take a goal. Gives whether it is a real one."""
        self._permission.check_unlatched()
        self._robot.arm.listen()
        self._robot.arm.check_ready()
        real = self._is_real()
        if learned:
            check_weights(self._cards, self.settings, real)
        return real

    @contextmanager
    def pacing(self, real: bool, demonstration: int) -> Iterator[Limits]:
        """A demonstration whose block ends well has proved itself."""
        yield Limits(self.settings, self._permission.pace(real, demonstration))
        self._permission.prove(demonstration)

    def new_film(self, folder: str) -> Film:
        self._film = Film(folder)
        return self._film

    def drive(self, job: Job, agent: Agent, limits: Limits, progress: Progress) -> None:
        self._robot.begin(job.check)
        with self._in_control():
            execute(self._robot, self._film.of(agent), progress, TIME_LIMIT / limits.pace, limits)

    def _plan(self, job: Job, video: Array, shown: preflight.Shown | None) -> None:
        """Check the scene and show what would be done in it. Nothing is commanded."""
        seen, attempt = self.watch_still(job)[-1], self.policy.start(video)
        if shown:
            shown.check_reset(seen.frame.colour)
        if seen.closed and seen.width > EMPTY_WIDTH:
            raise TaskError(preflight.HOLDING)
        attempt(seen)
        self.show(job.goal.folder, seen.frame, [preflight.plan_of(attempt)])

    def _execute(self, job: Job) -> None:
        goal = job.goal
        if len({(image.height, image.width) for image in goal.video}) > 1:
            raise InputError("The video's frames differ in size. Use the result of generate_video.")
        video, tracks = np.array([colour_image(image) for image in goal.video]), tracks_of(goal.tracks)
        agent, job.result.checkpoint, shown = self.policy.start(video), self.policy.identity, None
        if tracks and goal.before.data and goal.after.data:
            shown = preflight.Shown(tracks, colour_image(goal.before), colour_image(goal.after))
        if goal.dry_run:
            return self._plan(job, video, shown)
        if (real := self.admit(learned=True)) and not shown:
            raise InputError("A real arm needs the goal's tracks, before and after, to check the scene. Use imitate.")
        self._plan(job, video, shown)
        if real:
            self.await_enable(job)
            self._plan(job, video, shown)  # whoever enabled it may have had a hand in the scene
        with self.pacing(real, hash(tracks.xy.tobytes()) if tracks else 0) as limits, self.new_film(goal.folder):
            self.drive(job, agent, limits, job.progress)


main = PolicyNode.main
