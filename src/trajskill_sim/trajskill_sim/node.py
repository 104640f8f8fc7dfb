"""The simulator node: runs the kitchen in real time, waiting for nobody."""

import time
from collections import deque
from functools import partial

from geometry_msgs.msg import Point
from trajskill_interfaces.action import Demonstrate
from trajskill_interfaces.srv import JudgeScene, ResetScene

from trajskill_core import names
from trajskill_core.board import Board
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.cell import NAMING
from trajskill_core.ros.job import Job
from trajskill_core.ros.node import STEADY, StageNode
from trajskill_sim.demonstrators import FPS, Demonstration
from trajskill_sim.driver.cell import TICK, Drivers
from trajskill_sim.engines import open_kitchen
from trajskill_sim.layouts import chore, rearranged
from trajskill_sim.referee import Referee
from trajskill_sim.scene import Move, Scene, draw_scene


def _task(seed: int, moves: int, new_layout: bool) -> tuple[Scene, list[Move]]:
    task = chore(scene := draw_scene(seed), min(max(moves, 1), 3))
    return rearranged(scene, task) if new_layout else (scene, task)


class SimulatorNode(StageNode):
    def __init__(self) -> None:
        super().__init__(names.SIMULATOR)
        board = Board() if self.parameter("board", False, "The hand carries a calibration board") else None
        small = self.parameter("small_images", False, "Render at the models' size, which a network link can carry")
        engine, size = (
            self.parameter("engine", "mujoco", "The simulator: mujoco or gazebo"),
            MODEL_SIZE if small else None,
        )
        self._build = partial(open_kitchen, engine, size=size, board=board)
        seed, moves = self.parameter("seed", 0, "Seed of the first scene"), self.parameter("moves", 1, "Of its task")
        rearrange = self.parameter("new_layout", False, "Its things are moved and turned")
        self._layout, (scene, self._moves) = (seed, rearrange and moves), _task(seed, moves, rearrange)
        self._kitchen = self._build(scene)
        wall_clock = self.parameter("wall_clock", False, "Stamp with the system's time, as hardware does; no /clock")
        self._drivers = Drivers(self, self.cell(*NAMING), lambda: self._kitchen, wall_clock)
        self._begin()
        self.create_service(ResetScene, "sim/reset", self._reset)
        self.create_service(JudgeScene, "sim/judge", self._judge)
        self.serve(Demonstrate, "sim/demonstrate", self._demonstrate)
        self.create_timer(TICK, self._tick, clock=STEADY)

    def _begin(self) -> None:
        self._referee = Referee(self._kitchen, *self._moves)
        self._showing: deque[tuple[Demonstration, int]] = deque()
        self._next_frame = self._kitchen.time
        self._drivers.arm.reset()
        self._drivers.restart()
        self._drivers.camera.publish_pose(self._kitchen.scene.camera)

    def _tick(self) -> None:
        kitchen = self._kitchen
        self._drivers.tick()
        if kitchen.time < self._next_frame:
            return
        self._next_frame = max(self._next_frame + 1 / FPS, kitchen.time)
        self._referee.watch()
        if shown := bool(showing := self._showing):
            demonstration, index = showing.popleft()
        self._drivers.publish_frame(demonstration.show(kitchen, index) if shown else kitchen.render())

    def _demonstrate(self, job: Job) -> None:
        shown = [Demonstration(self._kitchen.scene, move, job.goal.demonstrator) for move in self._moves]
        script = [(one, index) for one in shown for index in range(len(one))]
        self._showing = deque(script)
        try:
            while self._showing:
                job.progress(1 - len(self._showing) / len(script))
                time.sleep(0.05)
        finally:
            self._showing = deque()

    def _reset(self, request: ResetScene.Request, response: ResetScene.Response) -> ResetScene.Response:
        scene, self._moves = _task(request.seed, request.moves, request.new_layout)
        if (layout := (request.seed, request.new_layout and len(self._moves))) != self._layout:
            now = self._kitchen.time
            self._kitchen.close()
            self._kitchen, self._layout = self._build(scene), layout
            self._kitchen.set_time(now)
        self._kitchen.reset()
        self._begin()
        return response

    def _judge(self, _request: JudgeScene.Request, _response: JudgeScene.Response) -> JudgeScene.Response:
        verdict = self._referee.verdict()
        self._drivers.restart()
        carried = [Point(x=x, y=y, z=z) for x, y, z in verdict.carried.tolist()]
        return JudgeScene.Response(success=verdict.success, pick=verdict.pick, reason=verdict.reason, carried=carried)

    def destroy_node(self) -> None:
        self._kitchen.close()
        super().destroy_node()


main = SimulatorNode.main
