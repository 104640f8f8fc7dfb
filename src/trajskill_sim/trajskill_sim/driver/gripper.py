"""franka_gripper's node: every goal is accepted, waits its turn and blocks, with no timeout."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from franka_msgs.action import Grasp, Homing, Move
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from trajskill_core import franka
from trajskill_core.cell import Cell
from trajskill_sim.driver.world import Fingers

_ARRIVED = 0.003


@dataclass
class _Command:
    handle: Any
    width: float
    speed: float
    grasp: bool
    ended: Future  # gives the error, if any
    started: bool = False


class Gripper:
    def __init__(self, node: Node, cell: Cell, fingers: Callable[[], Fingers]) -> None:
        self._node, self._fingers, self.hung = node, fingers, False
        self.names = [f"{cell.robot_type}_finger_joint{index}" for index in (1, 2)]
        self.last_goal = 0.0  # on the monotonic clock
        self._queue: deque[_Command] = deque()
        self._state = node.create_publisher(JointState, f"{cell.gripper}/joint_states", 1)
        node.create_service(Trigger, f"{cell.gripper}/stop", self._stop)
        for action in (Grasp, Move, Homing):
            ActionServer(
                node,
                action,
                f"{cell.gripper}/{action.__name__.lower()}",
                partial(self._execute, action),
                callback_group=ReentrantCallbackGroup(),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
                result_timeout=30,
            )

    async def _execute(self, action: Any, handle: Any) -> Any:
        goal = Move.Goal(width=franka.MAX_WIDTH, speed=0.1) if action is Homing else handle.request
        self.last_goal = time.monotonic()
        ended, error = Future(executor=self._node.executor), "Command failed!"
        if 0 <= goal.width <= franka.MAX_WIDTH and goal.speed > 0:
            self._queue.append(_Command(handle, goal.width, goal.speed, action is Grasp, ended))
            error = await ended
        excess = self._fingers().width - goal.width
        success = not error and (action is not Grasp or -goal.epsilon.inner < excess < goal.epsilon.outer)
        if action is Grasp and not success:
            self._relax()
        (handle.succeed if success else handle.canceled if handle.is_cancel_requested else handle.abort)()
        return action.Result(success=success, error=error)

    def _relax(self) -> None:
        self._fingers().move_fingers(min(self._fingers().width + 0.002, franka.MAX_WIDTH), 0.1)

    def _stop(self, _request: Any, _response: Any) -> Any:
        self.abort()
        self._relax()
        return Trigger.Response(success=True)

    def abort(self) -> None:
        while self._queue:
            self._queue.popleft().ended.set_result("Command aborted!")

    def update(self) -> None:
        if self.hung or not self._queue:
            return
        command, fingers = self._queue[0], self._fingers()
        if command.handle.is_cancel_requested:
            self._relax()
            self._queue.popleft().ended.set_result("Command aborted!")
        elif not command.started:
            command.started = True
            fingers.move_fingers(command.width, command.speed)
        elif not fingers.fingers_moving and (command.grasp or abs(fingers.width - command.width) < _ARRIVED):
            self._queue.popleft().ended.set_result("")  # a move against an obstacle never gets here

    def publish(self, header: Header) -> None:
        halves, zeros = [self._fingers().width / 2] * 2, [0.0, 0.0]
        self._state.publish(JointState(header=header, name=self.names, position=halves, velocity=zeros, effort=zeros))
