"""franka_hardware and the controller manager: a reflex stops every controller, and three steps bring them back."""

import sys
from typing import Any

from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery
from lifecycle_msgs.msg import State
from rclpy.action import ActionServer
from rclpy.node import Node

from trajskill_core import names
from trajskill_core.cell import Cell

JOINT_BROADCASTER = "joint_state_broadcaster"
REFLEX_FORCE = 40.0


class Hardware:
    def __init__(self, node: Node, cell: Cell) -> None:
        self._cell = cell
        self._controllers = {JOINT_BROADCASTER, cell.broadcaster, cell.arm_controller}
        self.active, self.last_error = set(self._controllers), ""
        self._in_reflex, self._configured = False, True
        ActionServer(node, ErrorRecovery, names.ERROR_RECOVERY, self._recover, result_timeout=30)
        node.create_service(SetHardwareComponentState, names.SET_HARDWARE_STATE, self._set_state)
        node.create_service(SwitchController, names.SWITCH_CONTROLLER, self._switch)

    def reflex(self, error: str) -> None:
        """Only the log tells of it: the broadcasters stop too."""
        print(f"A reflex stopped the arm: {error}", file=sys.stderr)  # rclpy's logger would stall the physics
        self.active, self.last_error, self._in_reflex, self._configured = set(), error, True, False

    def _recover(self, handle: Any) -> Any:
        self._in_reflex = False
        handle.succeed()
        return ErrorRecovery.Result()

    def _set_state(self, request: Any, _response: Any) -> Any:
        activating = request.target_state.id == State.PRIMARY_STATE_ACTIVE
        ok = request.name == self._cell.hardware_component and not (activating and self._in_reflex)
        if ok:
            self._configured, self.active = activating, self.active if activating else set()
        state = State.PRIMARY_STATE_ACTIVE if self._configured else State.PRIMARY_STATE_UNCONFIGURED
        return SetHardwareComponentState.Response(ok=ok, state=State(id=state))

    def _switch(self, request: Any, _response: Any) -> Any:
        wanted = set(request.activate_controllers)
        possible = self._controllers - self.active if self._configured else set()
        if (wanted and not self._configured) or (request.strictness == request.STRICT and wanted - possible):
            return SwitchController.Response(ok=False, message=f"Cannot activate {sorted(wanted - possible)}")
        self.active = self.active - set(request.deactivate_controllers) | wanted & possible
        return SwitchController.Response(ok=True)
