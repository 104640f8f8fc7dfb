"""joint_trajectory_controller's action. With no tolerances, it succeeds when time is up, wherever the arm is."""

from typing import TYPE_CHECKING, Any

from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

if TYPE_CHECKING:
    from trajskill_sim.driver.arm import Arm

_Result = FollowJointTrajectory.Result


class TrajectoryAction:
    def __init__(self, node: Node, controller: str, arm: "Arm") -> None:
        self._node, self._arm = node, arm
        self._open: tuple[Any, Future] | None = None
        ActionServer(
            node,
            FollowJointTrajectory,
            f"{controller}/follow_joint_trajectory",
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=lambda goal: GoalResponse.REJECT if arm.refusal(goal.trajectory) else GoalResponse.ACCEPT,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=30,
        )

    async def _execute(self, handle: Any) -> Any:
        self._end(_Result.INVALID_GOAL)  # a new goal aborts the one before
        self._open = handle, (ended := Future(executor=self._node.executor))
        self._arm.receive(handle.request.trajectory)
        code = await ended
        (handle.canceled if handle.is_cancel_requested else handle.abort if code else handle.succeed)()
        return _Result(error_code=code)

    def _end(self, code: int) -> None:
        if self._open:
            self._open[1].set_result(code)
        self._open = None

    def update(self) -> None:
        if self._open and self._open[0].is_cancel_requested:
            self._arm.hold()  # at once, with no ramp
            self._end(_Result.SUCCESSFUL)
        elif not self._arm.controlled:
            self._end(_Result.INVALID_GOAL)
        elif self._arm.now >= self._arm.reference.end:
            self._end(_Result.SUCCESSFUL)
