"""The flow node: serves `extract_tracks`."""

import math
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from trajskill_interfaces.action import ExtractTracks

from trajskill_core.errors import InputError
from trajskill_core.ros.job import Job
from trajskill_core.ros.messages import tracks_message
from trajskill_core.ros.node import StageNode
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import EVERYTHING, Selection, extract_tracks, with_depth
from trajskill_perception.flow import open_flow
from trajskill_perception.overlay import save_tracks
from trajskill_perception.recorded import recorded_tracks


class FlowNode(StageNode):
    def __init__(self) -> None:
        super().__init__("flow")
        flow = self.parameter("flow", "dis", "The optical flow: dis or raft")
        weights = self.parameter("raft_weights", "", "A state dict for RAFT; empty downloads torchvision's")
        self._flow = open_flow(flow, Path(weights) if weights else None)
        import_module("trajskill_perception.bags")  # now, or the first goal would wait half a second for it
        self.serve(ExtractTracks, "extract_tracks", self._extract)

    def _extract(self, job: Job) -> None:
        goal = job.goal
        objects = tuple(zip(goal.objects[::2], goal.objects[1::2], strict=False))
        if len(goal.objects) % 2 or len(goal.roi) not in (0, 4):
            raise InputError("objects takes pairs of x and y, and roi takes x, y, width and height.")
        demo = open_demo(Path(goal.demo), goal.topic)
        selection = Selection(objects, tuple(goal.roi), goal.start, goal.end or math.inf)
        demo = replace(demo, depths=None) if goal.bare else demo
        as_recorded = (goal.sampling, goal.topic, selection, self._flow) == ("object", "", EVERYTHING, None)
        if as_recorded and (tracks := recorded_tracks(Path(goal.demo))):
            tracks = with_depth(tracks, demo)
        else:
            tracks = extract_tracks(demo, goal.sampling, goal.seed, job.progress, selection=selection, flow=self._flow)
        if goal.folder and goal.bare:
            tracks.save(Path(goal.folder, "tracks.npz"))
        elif goal.folder:
            save_tracks(demo, tracks, Path(goal.folder))
        job.result.tracks = tracks_message(tracks if goal.move < 0 else tracks.only(goal.move))
        for name in ("grasp", "release", "confidence"):
            setattr(job.result, name, getattr(tracks, name).tolist())


main = FlowNode.main
