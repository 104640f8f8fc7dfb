"""The flow node: serves `extract_tracks`."""

from pathlib import Path

from trajskill_interfaces.action import ExtractTracks

from trajskill_core.ros.messages import tracks_message
from trajskill_core.ros.node import Job, StageNode
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.overlay import save_tracks


class FlowNode(StageNode):
    def __init__(self) -> None:
        super().__init__("flow")
        self._topic = self.parameter("topic", "", "Image topic to read from bags; empty picks the only colour topic")
        self.serve(ExtractTracks, "extract_tracks", self._extract)

    def _extract(self, job: Job) -> None:
        demo = open_demo(Path(job.goal.demo), self._topic)
        tracks = extract_tracks(demo, job.goal.sampling, job.goal.seed, job.progress)
        if job.goal.folder:
            save_tracks(demo, tracks, Path(job.goal.folder))
        job.result.tracks = tracks_message(tracks)


main = FlowNode.main
