"""The generator node: serves `generate_video`."""

from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image
from trajskill_interfaces.action import GenerateVideo

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.files import write_video
from trajskill_core.ros.job import Job
from trajskill_core.ros.messages import colour_image, image_message, tracks_of
from trajskill_core.ros.node import StageNode
from trajskill_core.ros.topics import Recent
from trajskill_core.timeline import FRAMES, VIEWING_FPS

_FRESH = 0.1  # seconds for which a picture counts as the present


class GeneratorNode(StageNode):
    def __init__(self) -> None:
        super().__init__("generator")
        self._checkpoint = self.checkpoint()
        self._camera = Recent(self, Image, self.cell("colour_topic").colour_topic, keep=1)

    def configure(self) -> None:
        from trajskill_generator.model import GeneratorNetwork, VideoGenerator, for_policy  # slow: show up first

        self._generator, self._for_policy = VideoGenerator(self._checkpoint), for_policy
        if isinstance(self._generator.network, GeneratorNetwork):  # the first call is the slowest
            self._generator.generate(np.zeros((*MODEL_SIZE[::-1], 3), np.uint8), "", None)
        self.serve(GenerateVideo, "generate_video", self._generate)

    def _generate(self, job: Job) -> None:
        goal = job.goal
        first = colour_image(self._camera.current(_FRESH))
        video = self._generator.render(first, goal.instruction, tracks_of(goal.tracks), goal.seed, job.progress)
        if goal.folder:
            write_video(Path(goal.folder, "generated.mp4"), video, VIEWING_FPS * len(video) / FRAMES)
        job.result.video, job.result.checkpoint = (
            [image_message(frame) for frame in self._for_policy(video)],
            self._generator.identity,
        )


main = GeneratorNode.main
