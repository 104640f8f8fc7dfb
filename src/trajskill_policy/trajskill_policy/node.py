"""The policy node: serves `execute_video`."""

from pathlib import Path

import numpy as np
import torch
from trajskill_interfaces.action import ExecuteVideo

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.files import write_video
from trajskill_core.robot import RATE_HZ, Observation
from trajskill_core.ros.messages import colour_image
from trajskill_core.ros.node import Job, StageNode
from trajskill_policy.execution import execute
from trajskill_policy.model import Policy
from trajskill_policy.ros_robot import RosRobot


class PolicyNode(StageNode):
    def __init__(self) -> None:
        super().__init__("policy")
        torch.set_num_threads(1)  # a step is too small to share, and the other nodes need the cores
        self._policy, self._robot = Policy(self.checkpoint()), RosRobot(self)
        self.serve(ExecuteVideo, "execute_video", self._execute)

    def _execute(self, job: Job) -> None:
        if len({(image.height, image.width) for image in job.goal.video}) > 1:
            raise InputError("The video's frames differ in size. Use the result of generate_video.")
        attempt = self._policy.start(np.array([colour_image(image) for image in job.goal.video]))
        job.result.checkpoint = self._policy.identity
        self._robot.begin()
        if not self._robot.is_simulated():
            raise InputError("This release moves the simulated arm only, and another node is on the arm's topics.")
        history: list[Observation] = []

        def recorded(seen: Observation) -> Array:
            history.append(seen)
            return attempt(seen)

        try:
            execute(self._robot, recorded, job.progress)
        finally:
            if job.goal.folder and history:
                rate = (len(history) - 1) / (history[-1].time - history[0].time) if history[1:] else RATE_HZ
                write_video(Path(job.goal.folder, "execution.mp4"), (seen.frame.colour for seen in history), rate)


main = PolicyNode.main
