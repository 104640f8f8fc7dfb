"""Topics that are read when they are wanted, and waits that end."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from trajskill_core.errors import UnavailableError

POLL = 0.004
LATCHED = QoSProfile(depth=16, durability=DurabilityPolicy.TRANSIENT_LOCAL)
Value = TypeVar("Value")


def wait_for(probe: Callable[[], Value | None], seconds: float, complaint: str) -> Value:
    """Poll, from a thread other than the executor's, until `probe` gives something."""
    deadline = time.monotonic() + seconds
    while True:
        overdue = time.monotonic() > deadline  # read first, so that being descheduled is no timeout
        if found := probe():
            return found
        if overdue:
            raise UnavailableError(complaint)
        time.sleep(POLL)


class _Unserved(ReentrantCallbackGroup):
    def can_execute(self, _entity: Any) -> bool:
        return False


class Recent:
    """The last few messages of a topic; best-effort by default, which matches every publisher.

    They wait in the middleware until they are asked for. The executor never sees them: Python could not keep up with
    a real arm's 1 kHz, and an idle node should not pay for images.
    """

    def __init__(self, node: Node, kind: Any, topic: str, keep: int = 3, qos: QoSProfile | None = None) -> None:
        qos = qos or QoSProfile(depth=keep, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = node.create_subscription(kind, topic, lambda _: None, qos, callback_group=_Unserved())
        self.topic = self._subscription.topic_name
        self._messages: deque[tuple[float, Any]] = deque(maxlen=keep)
        self._received, self._polled, self._lock = 0.0, 0.0, threading.Lock()

    def take(self) -> list[tuple[float, Any]]:
        """What has come since the last look, each with its arrival on the monotonic clock."""
        return [(arrival, message) for arrival, _, message in self.take_with_transit()]

    def take_with_transit(self) -> list[tuple[float, float, Any]]:
        """`take`, with the seconds that each message took to come, which is right for a sender on this host."""
        arrivals, subscription = [], self._subscription
        with self._lock, subscription.handle:
            polled, self._polled = self._polled, time.monotonic()
            while taken := subscription.handle.take_message(subscription.msg_type, False):
                now, stamp = time.monotonic(), taken[1]["received_timestamp"]
                # The middleware's stamp is on the system clock, which can jump.
                self._received = min(max(now - (time.time() - stamp * 1e-9), polled), now) if stamp else now
                self._messages.append((self._received, taken[0]))
                arrivals.append((self._received, (stamp - taken[1]["source_timestamp"]) * 1e-9, taken[0]))
        return arrivals

    @property
    def arrivals(self) -> list[tuple[float, Any]]:
        """The last few messages, each with its arrival."""
        self.take()
        return list(self._messages)

    @property
    def messages(self) -> list[Any]:
        return [message for _, message in self.arrivals]

    @property
    def received(self) -> float:
        """When the latest message came, on the monotonic clock."""
        self.take()
        return self._received

    @property
    def silence(self) -> str:
        return f"Nothing arrives on {self.topic}. Check that its driver, or the simulator node, is running."

    def newer(self, since: float, seconds: float = 2.0) -> Any:
        """The latest message, once one was received after `since` on the monotonic clock."""
        wait_for(lambda: self.received > since, seconds, self.silence)
        return self._messages[-1][1]

    def current(self, age: float) -> Any:
        """The waiting message if it was sent within `age` seconds, by both ends' clocks; or else the next."""
        for arrival, transit, message in self.take_with_transit()[-1:]:
            if transit >= 0 and time.monotonic() - arrival + transit < age:
                return message
        return self.next()

    def next(self, seconds: float = 2.0) -> Any:
        """A message that has not come yet."""
        return self.newer(self.received, seconds)
