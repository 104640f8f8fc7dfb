"""The Franka Hand behind its driver, whose commands block, queue up and have no timeout."""

import time

from franka_msgs.action import Grasp, Move
from franka_msgs.msg import GraspEpsilon
from rclpy.action import ActionClient, get_action_names_and_types
from rclpy.node import Node
from sensor_msgs.msg import JointState

from trajskill_core import franka
from trajskill_core.cell import Cell
from trajskill_core.errors import FaultError, UnavailableError
from trajskill_core.robot import EMPTY_WIDTH
from trajskill_core.ros.client import Request
from trajskill_core.ros.topics import POLL, Recent, wait_for

TIMEOUT = 2.5
"""Seconds for a command; the full stroke takes 0.8."""
_FIX = "Restart the gripper's driver, then run `trajskill recover`."


class RosGripper:
    """One goal at a time. It never calls `stop`, which would release what the fingers hold."""

    def __init__(self, node: Node, cell: Cell) -> None:
        self._node, self._name, self._patience = node, cell.gripper, TIMEOUT + max(cell.state_timeout - 0.1, 0)
        self._state = Recent(node, JointState, f"{cell.gripper}/joint_states", keep=1)
        self._grasp = ActionClient(node, Grasp, f"{cell.gripper}/grasp")
        self._move = ActionClient(node, Move, f"{cell.gripper}/move")
        self._request: Request | None = None
        self._sent = self._answered = 0.0
        self.closed = False  # the last command was a grasp

    @property
    def width(self) -> float:
        return float(sum(self._state.messages[-1].position))

    @property
    def busy(self) -> bool:
        """Until a width has been measured after the command's end."""
        return self._request is not None

    def begin(self) -> None:
        try:
            wait_for(lambda: self._grasp.server_is_ready() and self._move.server_is_ready(), 2, "")
        except UnavailableError as error:
            found = [name for name, _ in get_action_names_and_types(self._node) if name.endswith("/grasp")]
            found = [name for name in found if self._node.count_publishers(f"{name}/_action/status")]  # not clients
            raise UnavailableError(
                f"Nothing serves {self._name}/grasp and /move (found: {', '.join(found) or 'no gripper'}). "
                "Start the driver with load_gripper:=true, or set `gripper`."
            ) from error
        self._state.next()
        wait_for(lambda: self.watch() or not self.busy, self._patience, _FIX)  # a cancelled goal's last command
        self.closed = self.width < franka.MAX_WIDTH - EMPTY_WIDTH

    def forget(self) -> None:
        """Let the last command have its time, and then give up on it."""
        while self._request and not self._request.response and time.monotonic() - self._sent < self._patience:
            time.sleep(POLL)
        self._request = None

    def grip(self, close: bool) -> None:
        assert not self.busy, "a second goal would wait behind the first"
        self.closed, self._sent, self._answered = close, time.monotonic(), 0.0
        if close:  # the object's width is unknown, so any is accepted; the measured width tells whether it is held
            anything = GraspEpsilon(inner=franka.MAX_WIDTH, outer=franka.MAX_WIDTH)
            goal = Grasp.Goal(width=0.0, epsilon=anything, speed=0.1, force=30.0)
        else:
            goal = Move.Goal(width=franka.MAX_WIDTH, speed=0.1)
        self._request = Request(self._node, self._grasp if close else self._move, goal)

    def watch(self) -> bool:
        """Raises at a fault, and is otherwise false."""
        now, request = time.monotonic(), self._request
        if now - self._state.received > self._patience:
            raise FaultError(f"The gripper's state has stopped on {self._state.topic}. {_FIX}")
        if request and not request.response and now - self._sent > self._patience:
            raise FaultError(f"The gripper did not finish within {self._patience:.1f} s. {_FIX}")
        if request and request.response:
            self._answered = self._answered or now
            if error := request.response.result.error:
                self._request = None
                raise FaultError(f"The gripper failed: {error} {_FIX}")
            if self._state.received > self._answered:
                self._request = None
        return False
