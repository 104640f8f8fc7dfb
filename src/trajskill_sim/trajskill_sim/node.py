"""The simulator node: runs the kitchen in real time, waiting for nobody."""

import time

from geometry_msgs.msg import Point
from rclpy.clock import Clock, ClockType
from trajskill_interfaces.action import Demonstrate
from trajskill_interfaces.srv import JudgeScene, ResetScene

from trajskill_core import names
from trajskill_core.ros.node import Job, StageNode
from trajskill_sim.demonstrators import FPS, Demonstration
from trajskill_sim.driver import Driver
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.referee import Referee
from trajskill_sim.scene import draw_scene

_TICK = 0.02
_LONGEST_STEP = 0.1  # after a longer stall, simulated time falls behind rather than leaps


class SimulatorNode(StageNode):
    def __init__(self) -> None:
        super().__init__(names.SIMULATOR)
        self._kitchen = Kitchen(draw_scene(self.parameter("seed", 0, "Seed of the first scene")))
        self._driver = Driver(self, lambda: self._kitchen)
        self._begin()
        self.create_service(ResetScene, "sim/reset", self._reset)
        self.create_service(JudgeScene, "sim/judge", self._judge)
        self.serve(Demonstrate, "sim/demonstrate", self._demonstrate)
        self.create_timer(_TICK, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _begin(self) -> None:
        self._referee = Referee(self._kitchen, self._kitchen.scene.move)
        self._showing: Demonstration | None = None
        self._shown, self._next_frame = 0, self._kitchen.time
        self._epoch = time.monotonic() - self._kitchen.time
        self._driver.publish_calibration()

    def _tick(self) -> None:
        kitchen = self._kitchen
        behind = time.monotonic() - self._epoch - kitchen.time
        if not 0 <= behind <= _LONGEST_STEP:
            self._epoch, behind = self._epoch + behind - _TICK, _TICK
        kitchen.advance(behind)
        self._driver.publish_state()
        if kitchen.time < self._next_frame:
            return
        self._next_frame = max(self._next_frame + 1 / FPS, kitchen.time)
        self._referee.watch()
        showing = self._showing
        self._driver.publish_frame(showing.show(kitchen, self._shown) if showing else kitchen.render())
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
            self._kitchen = Kitchen(draw_scene(request.seed))
            self._kitchen.data.time = now
        self._kitchen.reset()
        self._begin()
        return response

    def _judge(self, _request: JudgeScene.Request, _response: JudgeScene.Response) -> JudgeScene.Response:
        verdict = self._referee.verdict()
        carried = [Point(x=x, y=y, z=z) for x, y, z in verdict.carried.tolist()]
        return JudgeScene.Response(success=verdict.success, pick=verdict.pick, reason=verdict.reason, carried=carried)

    def destroy_node(self) -> None:
        self._kitchen.close()
        super().destroy_node()


main = SimulatorNode.main
