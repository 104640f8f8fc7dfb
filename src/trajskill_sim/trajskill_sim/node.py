"""The simulator node: runs the kitchen in real time, waiting for nobody."""

import time

from geometry_msgs.msg import Point
from trajskill_interfaces.action import Demonstrate
from trajskill_interfaces.srv import JudgeScene, ResetScene

from trajskill_core import names
from trajskill_core.board import Board
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.cell import NAMING
from trajskill_core.ros.node import STEADY, Job, StageNode
from trajskill_sim.demonstrators import FPS, Demonstration
from trajskill_sim.driver.cell import TICK, Drivers
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.referee import Referee
from trajskill_sim.scene import draw_scene


class SimulatorNode(StageNode):
    def __init__(self) -> None:
        super().__init__(names.SIMULATOR)
        board = Board() if self.parameter("board", False, "The hand carries a calibration board") else None
        small = self.parameter("small_images", False, "Render at the models' size, which a network link can carry")
        self._build = lambda seed: Kitchen(draw_scene(seed), size=MODEL_SIZE if small else None, board=board)
        self._kitchen = self._build(self.parameter("seed", 0, "Seed of the first scene"))
        wall_clock = self.parameter("wall_clock", False, "Stamp with the system's time, as hardware does; no /clock")
        self._drivers = Drivers(self, self.cell(*NAMING), lambda: self._kitchen, wall_clock)
        self._begin()
        self.create_service(ResetScene, "sim/reset", self._reset)
        self.create_service(JudgeScene, "sim/judge", self._judge)
        self.serve(Demonstrate, "sim/demonstrate", self._demonstrate)
        self.create_timer(TICK, self._tick, clock=STEADY)

    def _begin(self) -> None:
        self._referee = Referee(self._kitchen, self._kitchen.scene.move)
        self._showing: Demonstration | None = None
        self._shown, self._next_frame = 0, self._kitchen.time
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
        showing = self._showing
        self._drivers.publish_frame(showing.show(kitchen, self._shown) if showing else kitchen.render())
        if showing:
            self._shown += 1
            self._showing = showing if self._shown < len(showing) else None

    def _demonstrate(self, job: Job) -> None:
        scene = self._kitchen.scene
        demonstration = Demonstration(scene, scene.move, job.goal.demonstrator)
        self._shown, self._showing = 0, demonstration
        try:
            while self._showing:
                job.progress(self._shown / len(demonstration))
                time.sleep(0.05)
        finally:
            self._showing = None

    def _reset(self, request: ResetScene.Request, response: ResetScene.Response) -> ResetScene.Response:
        if request.seed != self._kitchen.scene.seed:
            now = self._kitchen.time
            self._kitchen.close()
            self._kitchen = self._build(request.seed)
            self._kitchen.data.time = now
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
