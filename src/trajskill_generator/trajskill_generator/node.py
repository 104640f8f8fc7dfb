"""The generator node: serves `generate_video`."""

import time
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image
from trajskill_interfaces.action import GenerateVideo

from trajskill_core import names
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.files import write_video
from trajskill_core.ros.messages import colour_image, image_message, tracks_of
from trajskill_core.ros.node import Job, Recent, StageNode
from trajskill_core.timeline import VIEWING_FPS
from trajskill_generator.model import VideoGenerator


class GeneratorNode(StageNode):
    def __init__(self) -> None:
        super().__init__("generator")
        self._generator = VideoGenerator(self.checkpoint())
        self._generator.generate(np.zeros((*MODEL_SIZE[::-1], 3), np.uint8), "", None)  # the first call is the slowest
        self._camera = Recent(self, Image, names.COLOUR, keep=1)
        self.serve(GenerateVideo, "generate_video", self._generate)

    def _generate(self, job: Job) -> None:
        goal = job.goal
        first = colour_image(self._camera.newer(time.monotonic(), seconds=2))
        video = self._generator.generate(first, goal.instruction, tracks_of(goal.tracks), goal.seed, job.progress)
        if goal.folder:
            write_video(Path(goal.folder, "generated.mp4"), video, VIEWING_FPS)
        job.result.video, job.result.checkpoint = [image_message(frame) for frame in video], self._generator.identity


main = GeneratorNode.main
