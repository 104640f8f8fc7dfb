"""The policy node: the only one that commands the arm. Serves `execute_video`, `home`, `recover` and `enable`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from nav_msgs.msg import Path as PathMessage
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from trajskill_interfaces.action import ExecuteVideo, Home, Recover

from trajskill_core import names
from trajskill_core.arrays import Array
from trajskill_core.cell import NODE_SETTINGS
from trajskill_core.checkpoint import Checkpoint
from trajskill_core.errors import FaultError, InputError, TaskError, TrajSkillError, UnavailableError
from trajskill_core.files import write_png, write_video
from trajskill_core.robot import EMPTY_WIDTH, RATE_HZ, Observation
from trajskill_core.ros.messages import colour_image, pose_message, tracks_of
from trajskill_core.ros.node import LATCHED, STEADY, Job, StageNode
from trajskill_policy import preflight
from trajskill_policy.execution import TIME_LIMIT, Agent, execute
from trajskill_policy.homing import go_home
from trajskill_policy.permission import Permission, check_weights
from trajskill_policy.recovery import Recovery
from trajskill_policy.ros_robot import RosRobot
from trajskill_policy.safety import Limits


class PolicyNode(StageNode):
    def __init__(self) -> None:
        super().__init__("policy")
        self._cell, self._checkpoint = self.cell(*NODE_SETTINGS), self.checkpoint()
        self._simulated = self.parameter("simulated", False, "The arm is the simulator node's; checked at each goal")
        self.patience, self._step_seconds = self._cell.client_timeout, 0.0
        self._robot, self._permission = RosRobot(self, self._cell), Permission(self._cell)
        self._recovery = Recovery(self, self._cell, self._robot.arm)
        self._path = self.create_publisher(PathMessage, names.PREVIEW_PATH, LATCHED)
        self.create_service(Trigger, "enable", self._enable)
        if self._cell.calibration:
            self._static = self.create_publisher(TFMessage, "/tf_static", LATCHED)
            self._linking = self.create_timer(2.0, self._publish_calibration, clock=STEADY)

    def configure(self) -> None:
        import torch  # slow, and the node should show in the graph meanwhile

        from trajskill_policy.model import Policy

        torch.set_num_threads(1)  # a step is too small to share, and the other nodes need the cores
        self._policy = Policy(self._checkpoint)
        self._cards = [Checkpoint.open(self._checkpoint, name).card for name in ("generator", "policy")]
        self.serve(Home, "home", self._home)
        self.serve(Recover, "recover", self._recover)
        self.serve(ExecuteVideo, "execute_video", self._execute)

    def status(self) -> tuple[str, dict[str, object]]:
        figures: dict[str, object] = {"policy step s": round(self._step_seconds, 4)}
        if (received := self._robot.arm.robot_state) and received.messages:
            figures["control success rate"] = received.messages[-1].control_command_success_rate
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

    def _await_enable(self, job: Job) -> None:
        if self.get_parameter("use_sim_time").value:
            raise InputError("This arm is not the simulator's, so its clock is not either. Unset use_sim_time.")
        job.feedback.awaiting_enable = True
        self.get_logger().warning("Waiting for `trajskill enable`. Stand clear, with a hand on the stop button.")
        self._permission.await_enable(job.check)
        job.feedback.awaiting_enable = False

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
        self._permission.check_unlatched()
        robot.arm.listen()
        robot.arm.check_ready()
        if real := self._is_real():
            self._await_enable(job)
            with suppress(UnavailableError, InputError):  # a lost camera is one reason to go home
                preflight.check_still(self._pictures())
        robot.begin(job.check)
        with self._in_control():
            go_home(robot, Limits(self._cell, self._permission.pace(real, None)), job.goal.release)

    def _pictures(self) -> list[Array]:
        camera = self._robot.camera
        pictures: list[Array] = []
        camera.begin()
        until = time.monotonic() + preflight.STILL_FOR
        while len(pictures) < 3 or time.monotonic() < until:
            pictures.append(camera.next()[1].colour)
        return pictures

    def agent(self, video: Array) -> Any:
        return self._policy.start(video)

    def _plan(self, job: Job, video: Array, shown: preflight.Shown | None) -> None:
        """Check the scene and show what would be done in it. Nothing is commanded."""
        robot = self._robot
        pictures = self._pictures()
        preflight.check_still(pictures)
        if shown:
            shown.check_reset(pictures[-1])
        robot.begin(job.check)
        seen, attempt = robot.observe(), self._policy.start(video)
        if seen.closed and seen.width > EMPTY_WIDTH:
            raise TaskError("The gripper holds something. Take hold of it, and run `trajskill home --release`.")
        attempt(seen)
        header, poses = Header(frame_id=self._cell.base), np.tile(np.eye(4), (len(attempt.path), 1, 1))
        poses[:, :3, 3] = attempt.path
        self._path.publish(PathMessage(header=header, poses=[pose_message(pose, header) for pose in poses[::4]]))
        if job.goal.folder:
            write_png(Path(job.goal.folder, "plan.png"), preflight.draw_plan(seen.frame, attempt.path, attempt.grasp))

    def _execute(self, job: Job) -> None:
        goal, robot = job.goal, self._robot
        if len({(image.height, image.width) for image in goal.video}) > 1:
            raise InputError("The video's frames differ in size. Use the result of generate_video.")
        video, tracks = np.array([colour_image(image) for image in goal.video]), tracks_of(goal.tracks)
        agent, job.result.checkpoint, shown = self.agent(video), self._policy.identity, None
        if tracks and goal.before.data and goal.after.data:
            shown = preflight.Shown(tracks, colour_image(goal.before), colour_image(goal.after))
        if goal.dry_run:
            return self._plan(job, video, shown)
        self._permission.check_unlatched()
        robot.arm.listen()
        robot.arm.check_ready()
        check_weights(self._cards, self._cell, real := self._is_real())
        if real and not shown:
            raise InputError("A real arm needs the goal's tracks, before and after, to check the scene. Use imitate.")
        self._plan(job, video, shown)
        if real:
            self._await_enable(job)
            self._plan(job, video, shown)  # whoever enabled it may have had a hand in the scene
        demonstration = hash(tracks.xy.tobytes()) if tracks else 0
        limits = Limits(self._cell, self._permission.pace(real, demonstration))
        robot.begin(job.check)
        with self._filmed(agent, goal.folder) as filmed, self._in_control():
            execute(robot, filmed, job.progress, TIME_LIMIT / limits.pace, limits)
        self._permission.prove(demonstration)

    @contextmanager
    def _filmed(self, agent: Agent, folder: str) -> Iterator[Agent]:
        """Leaves `execution.mp4`, however the run ends. A slow run's raw frames would take gigabytes."""
        times, pictures = [], []

        def filmed(seen: Observation) -> Array:
            times.append(started := time.monotonic())
            chunk = agent(seen)
            self._step_seconds = time.monotonic() - started
            if folder:
                pictures.append(cv2.imencode(".jpg", seen.frame.colour)[1])
            return chunk

        try:
            yield filmed
        finally:
            if pictures:
                rate = (len(times) - 1) / (times[-1] - times[0]) if times[1:] else RATE_HZ
                frames = (cv2.imdecode(picture, cv2.IMREAD_COLOR) for picture in pictures)
                write_video(Path(folder, "execution.mp4"), frames, rate)


main = PolicyNode.main
