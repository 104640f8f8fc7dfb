"""franka_ros2's three steps back from a reflex."""

from contextlib import suppress
from functools import partial

from action_msgs.msg import GoalStatus
from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery
from lifecycle_msgs.msg import State
from rclpy.action import ActionClient
from rclpy.node import Node

from trajskill_core import names
from trajskill_core.cell import Cell
from trajskill_core.errors import UnavailableError
from trajskill_core.ros.client import Request, call_service
from trajskill_core.ros.topics import wait_for
from trajskill_policy.ros_arm import RosArm

_SLOWEST = 20.0  # the arm's own recovery can take over 12 s
_ATTEMPTS = 5  # a driver that was just launched again is found bit by bit, and loses what is sent meanwhile
_RELAUNCH = "Release the stop button, unlock the arm in Desk and try again; or launch the driver again."


class Recovery:
    def __init__(self, node: Node, cell: Cell, arm: RosArm) -> None:
        self._node, self._cell, self._arm = node, cell, arm
        self._errors = ActionClient(node, ErrorRecovery, names.ERROR_RECOVERY)
        self._hardware = node.create_client(SetHardwareComponentState, names.SET_HARDWARE_STATE)
        self._switch = node.create_client(SwitchController, names.SWITCH_CONTROLLER)

    def _is_ready(self) -> bool:
        with suppress(UnavailableError):
            self._arm.listen(within=0.3)
            self._arm.check_ready(within=0.3)
            return True
        return False

    def run(self) -> None:
        """Does nothing to a driver that is ready. Restarted controllers hold the arm where it is."""
        for _ in range(_ATTEMPTS):
            if self._is_ready():
                return
            request = Request(self._node, self._errors, ErrorRecovery.Goal())
            with suppress(UnavailableError):
                wait_for(partial(getattr, request, "handle"), 1.5, "")
                break
        else:
            raise UnavailableError(f"Nothing answers {names.ERROR_RECOVERY}. {_RELAUNCH}")
        ended = wait_for(lambda: request.response, _SLOWEST, f"The arm's error recovery did not end. {_RELAUNCH}")
        if ended.status != GoalStatus.STATUS_SUCCEEDED:
            raise UnavailableError(f"The arm's error recovery failed. {_RELAUNCH}")
        cell, manager, active = self._cell, "controller_manager", State(id=State.PRIMARY_STATE_ACTIVE, label="active")
        if not call_service(self._hardware, manager, _SLOWEST, name=cell.hardware_component, target_state=active).ok:
            raise UnavailableError(f"{cell.hardware_component} did not become active. {_RELAUNCH}")
        wanted = ["joint_state_broadcaster", *[cell.broadcaster] * cell.has_broadcaster, cell.arm_controller]
        lenient = SwitchController.Request.BEST_EFFORT  # some may be active already
        if not call_service(self._switch, manager, _SLOWEST, activate_controllers=wanted, strictness=lenient).ok:
            raise UnavailableError(f"{', '.join(wanted)} did not start. Read the driver's log.")
        self._arm.listen()
        self._arm.check_ready()
