"""Calling a stage from a thread other than the executor's. Every wait ends, naming the node that failed."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rclpy.action import ActionClient
from rclpy.node import Node

from trajskill_core.errors import InputError, UnavailableError, error_for
from trajskill_core.progress import Progress, ignore
from trajskill_core.ros.node import wait_for

DEADLINE = 4.0
"""Seconds without an answer or a heartbeat after which a node counts as absent or dead."""


class Call:
    """One accepted goal."""

    def __init__(self, client: ActionClient, goal: Any, silence: str, busy: str) -> None:
        self.feedback: Any = None
        self._silence, self._heard = silence, time.monotonic()
        sent = client.send_goal_async(goal, self._on_feedback)
        wait_for(sent.done, DEADLINE, silence)
        self._handle = sent.result()
        if not self._handle.accepted:
            raise InputError(busy)
        self._result = self._handle.get_result_async()

    def _on_feedback(self, message: Any) -> None:
        self.feedback, self._heard = message.feedback, time.monotonic()

    def is_done(self) -> bool:
        if not self._result.done() and time.monotonic() - self._heard > DEADLINE:
            raise UnavailableError(self._silence)
        return bool(self._result.done())

    def wait(self, progress: Progress = ignore, until: Callable[[], bool] = lambda: False) -> Any:
        """The result, or its error raised; None if `until` comes true first. A `progress` that raises cancels."""
        try:
            while not self.is_done():
                if until():
                    return None
                progress(self.feedback.progress if self.feedback else 0.0)
                time.sleep(0.02)
        except BaseException:
            self.cancel()
            raise
        result = self._result.result().result
        if result.error_code:
            raise error_for(result.error_code, result.error_msg)
        return result

    def cancel(self) -> None:
        if not self._result.done():
            self._handle.cancel_goal_async()
            with suppress(UnavailableError):
                wait_for(self._result.done, 1.5, self._silence)


class Stage:
    """The action `name`, which the node `server` offers."""

    def __init__(self, node: Node, action: Any, name: str, server: str) -> None:
        self._client, self._action, self._name, self._server = ActionClient(node, action, name), action, name, server

    def is_ready(self) -> bool:
        return bool(self._client.server_is_ready())

    def require(self, seconds: float = DEADLINE) -> None:
        wait_for(self.is_ready, seconds, f"The {self._server} node is absent: nothing serves {self._name}. Start it.")

    def start(self, **goal: Any) -> Call:
        self.require()
        silence = f"The {self._server} node went silent during {self._name}. See its log, and restart it."
        busy = f"The {self._server} node is busy with another goal. Wait for it, or cancel it."
        return Call(self._client, self._action.Goal(**goal), silence, busy)


def call_service(client: Any, server: str, **request: Any) -> Any:
    complaint = f"The {server} node does not answer {client.srv_name}. Check that it is running."
    wait_for(client.service_is_ready, DEADLINE, complaint)
    answer = client.call_async(client.srv_type.Request(**request))
    wait_for(answer.done, DEADLINE, complaint)
    return answer.result()
