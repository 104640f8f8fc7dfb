"""Calling a stage from a thread other than the executor's. Every wait ends, naming the node that failed."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rclpy.action import ActionClient
from rclpy.node import Node
from std_msgs.msg import String
from unique_identifier_msgs.msg import UUID

from trajskill_core.errors import InputError, UnavailableError, error_for
from trajskill_core.progress import Progress, ignore
from trajskill_core.ros.node import DEADLINE, HEARTBEAT, STEADY
from trajskill_core.ros.topics import wait_for


class Request:
    """A goal on its way to any action server.

    It is sent from the executor's thread: rclpy drops an answer that comes before another thread has noted its goal.
    """

    def __init__(self, node: Node, client: ActionClient, goal: Any, **options: Any) -> None:
        self._node = node
        self.handle: Any = None  # once it is accepted or rejected
        self.response: Any = None  # the status and the result, once it has ended
        self.ended = threading.Event()
        node.executor.create_task(lambda: client.send_goal_async(goal, **options).add_done_callback(self._on_answer))

    def _on_answer(self, answer: Any) -> None:
        self.handle = answer.result()
        if self.handle.accepted:
            self.handle.get_result_async().add_done_callback(self._on_result)

    def _on_result(self, outcome: Any) -> None:
        self.response = outcome.result()
        self.ended.set()

    def cancel(self) -> None:
        self._node.executor.create_task(self.handle.cancel_goal_async)


class Call:
    """One accepted goal. It sends signs of life until the goal ends, so the server stops if this process dies."""

    def __init__(self, node: Node, client: ActionClient, keepalive: Any, goal: Any, silence: str, busy: str) -> None:
        self.feedback: Any = None
        self._silence, self._heard, identity = silence, time.monotonic(), uuid.uuid4()
        sign = String(data=f"{identity.hex} {node.get_name()}")
        keepalive.publish(sign)
        options = {"feedback_callback": self._on_feedback, "goal_uuid": UUID(uuid=list(identity.bytes))}
        requests = [Request(node, client, goal, **options)]
        try:
            wait_for(lambda: requests[0].handle, DEADLINE / 2, silence)
        except UnavailableError:  # a restarted server misses what is sent before it is matched; it refuses a duplicate
            requests.append(Request(node, client, goal, **options))
        self._request = wait_for(lambda: next((one for one in requests if one.handle), None), DEADLINE / 2, silence)
        if not self._request.handle.accepted:
            raise InputError(busy)
        self._heard = time.monotonic()
        timers: list[Any] = []

        def beat() -> None:
            if not (self._request.response or self._is_silent()):
                keepalive.publish(sign)
            elif timers:
                node.destroy_timer(timers.pop())

        timers.append(node.create_timer(HEARTBEAT, beat, clock=STEADY))

    def _on_feedback(self, message: Any) -> None:
        self.feedback, self._heard = message.feedback, time.monotonic()

    def _is_silent(self) -> bool:
        return time.monotonic() - self._heard > DEADLINE

    @property
    def result(self) -> Any:
        """Once the goal has ended, however it did; until then None."""
        return self._request.response and self._request.response.result

    def is_done(self) -> bool:
        if not self._request.response and self._is_silent():
            raise UnavailableError(self._silence)
        return bool(self._request.response)

    def wait(self, progress: Progress = ignore, until: Callable[[], bool] = lambda: False) -> Any:
        """The result, or its error raised; None if `until` comes true first. A `progress` that raises cancels."""
        try:
            while not self.is_done():
                if until():
                    return None
                progress(self.feedback.progress if self.feedback else 0.0)
                self._request.ended.wait(0.01)
        except BaseException:
            self.cancel()
            raise
        if (result := self.result).error_code:
            raise error_for(result.error_code, result.error_msg)
        return result

    def cancel(self) -> None:
        """Returns once the goal has ended, or its server has had its time."""
        if not self._request.response:
            self._request.cancel()
            with suppress(UnavailableError):
                wait_for(self.is_done, DEADLINE, self._silence)


class Stage:
    """The action `name`, which the node `server` offers."""

    def __init__(self, node: Node, action: Any, name: str, server: str) -> None:
        self._node, self._action, self._name, self.server = node, action, name, server
        self._keepalive = node.create_publisher(String, f"{name}/keepalive", 1)
        self._client = ActionClient(node, action, name)

    def is_ready(self) -> bool:
        return bool(self._client.server_is_ready())

    def require(self, seconds: float = DEADLINE) -> None:
        wait_for(self.is_ready, seconds, f"The {self.server} node is absent: nothing serves {self._name}. Start it.")

    def start(self, **goal: Any) -> Call:
        self.require()
        silence = f"The {self.server} node went silent during {self._name}. See its log, and restart it."
        busy = f"The {self.server} node is busy with another goal. Wait for it, or cancel it."
        return Call(self._node, self._client, self._keepalive, self._action.Goal(**goal), silence, busy)


def call_service(client: Any, server: str, seconds: float = DEADLINE, /, **request: Any) -> Any:
    complaint = f"The {server} node does not answer {client.srv_name}. Check that it is running."
    wait_for(client.service_is_ready, DEADLINE, complaint)
    answer = client.call_async(client.srv_type.Request(**request))
    wait_for(answer.done, seconds, complaint)
    return answer.result()
