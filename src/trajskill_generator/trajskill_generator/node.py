"""The generator node: serves `generate_video`."""

from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image
from trajskill_interfaces.action import GenerateVideo

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.files import write_video
from trajskill_core.ros.messages import colour_image, image_message, tracks_of
from trajskill_core.ros.node import Job, Recent, StageNode
from trajskill_core.timeline import VIEWING_FPS


class GeneratorNode(StageNode):
    def __init__(self) -> None:
        super().__init__("generator")
        self._checkpoint = self.checkpoint()
        self._camera = Recent(self, Image, self.cell("colour_topic").colour_topic, keep=1)

    def configure(self) -> None:
        from trajskill_generator.model import VideoGenerator  # slow, and the node should show in the graph meanwhile

        self._generator = VideoGenerator(self._checkpoint)
        self._generator.generate(np.zeros((*MODEL_SIZE[::-1], 3), np.uint8), "", None)  # the first call is the slowest
        self.serve(GenerateVideo, "generate_video", self._generate)

    def _generate(self, job: Job) -> None:
        goal = job.goal
        first = colour_image(self._camera.next())
        video = self._generator.generate(first, goal.instruction, tracks_of(goal.tracks), goal.seed, job.progress)
        if goal.folder:
            write_video(Path(goal.folder, "generated.mp4"), video, VIEWING_FPS)
        job.result.video, job.result.checkpoint = [image_message(frame) for frame in video], self._generator.identity


main = GeneratorNode.main
