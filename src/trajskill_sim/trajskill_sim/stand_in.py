"""A gripper for franka_ros2's fake hardware, which has no gripper actions. It always closes on something 3 cm wide."""

from std_msgs.msg import Header

from trajskill_core import franka
from trajskill_core.ros.node import STEADY, StageNode
from trajskill_sim.driver.gripper import Gripper


class StandInGripper(StageNode):
    fingers_moving = False

    def __init__(self) -> None:
        super().__init__("stand_in_gripper")
        self.width = franka.MAX_WIDTH
        self._gripper = Gripper(self, self.cell("robot_type", "gripper"), lambda: self)
        self.create_timer(1 / 15, self._tick, clock=STEADY)

    def move_fingers(self, width: float, speed: float) -> None:
        self.width = max(width, 0.03)

    def _tick(self) -> None:
        self._gripper.update()
        self._gripper.publish(Header(stamp=self.get_clock().now().to_msg()))


main = StandInGripper.main
