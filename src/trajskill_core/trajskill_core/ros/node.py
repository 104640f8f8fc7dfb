"""The node base: slow work as actions with progress, cancellation and a heartbeat."""

import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from trajskill_core.checkpoint import SHIPPED
from trajskill_core.errors import CancelledError, InputError, TrajSkillError, UnavailableError

HEARTBEAT = 0.25
LATCHED = QoSProfile(depth=16, durability=DurabilityPolicy.TRANSIENT_LOCAL)
Value = TypeVar("Value")


def wait_for(probe: Callable[[], Value | None], seconds: float, complaint: str) -> Value:
    """Poll, from a thread other than the executor's, until `probe` gives something."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise UnavailableError(complaint)
        time.sleep(0.003)
    return found


class Job:
    """A running goal, as its worker thread sees it."""

    def __init__(self, handle: Any, action: Any, stopping: threading.Event) -> None:
        self.handle, self._stopping = handle, stopping
        self.goal, self.feedback, self.result = handle.request, action.Feedback(), action.Result()

    def progress(self, fraction: float) -> None:
        """Report progress; raises once the goal is cancelled."""
        self.feedback.progress = float(fraction)
        if self.handle.is_cancel_requested or self._stopping.is_set():
            raise CancelledError("The goal was cancelled.")


class Recent:
    """The last few messages of a sensor topic."""

    def __init__(self, node: Node, kind: Any, topic: str, keep: int = 3) -> None:
        self._messages: deque[Any] = deque(maxlen=keep)
        self.received = 0.0
        self.topic = node.create_subscription(kind, topic, self._store, qos_profile_sensor_data).topic_name

    def _store(self, message: Any) -> None:
        self._messages.append(message)
        self.received = time.monotonic()

    @property
    def messages(self) -> list[Any]:
        return list(self._messages)

    @property
    def silence(self) -> str:
        return f"Nothing arrives on {self.topic}. Check that its driver, or the simulator node, is running."

    def newer(self, since: float, seconds: float) -> Any:
        """The latest message, once one was received after `since` on the monotonic clock."""
        wait_for(lambda: self.received > since, seconds, self.silence)
        return self._messages[-1]


class StageNode(Node):
    """Spins on one thread. Each goal runs on a thread of its own, one goal at a time."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.stopping = threading.Event()
        self._job: Job | None = None
        self._busy = False
        self.create_timer(HEARTBEAT, self._beat, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def parameter(self, name: str, default: Value, description: str) -> Value:
        return self.declare_parameter(name, default, ParameterDescriptor(description=description, read_only=True)).value

    def checkpoint(self) -> Path:
        return Path(
            self.parameter("checkpoint", "", "Folder of trained weights; empty for the shipped ones") or SHIPPED
        )

    def serve(self, action: Any, name: str, work: Callable[[Job], None]) -> None:
        async def execute(handle: Any) -> Any:
            self._job = job = Job(handle, action, self.stopping)
            finished = Future(executor=self.executor)
            threading.Thread(target=self._work, args=(work, job, finished), daemon=True).start()
            await finished
            self._job, self._busy = None, False
            if not job.result.error_code:
                handle.succeed()
            else:
                (handle.canceled if handle.is_cancel_requested else handle.abort)()
            return job.result

        accept = CancelResponse.ACCEPT
        ActionServer(
            self, action, name, execute, goal_callback=self._admit, cancel_callback=lambda _: accept, result_timeout=30
        )

    def _admit(self, _goal: Any) -> GoalResponse:
        busy, self._busy = self._busy, True
        return GoalResponse.REJECT if busy else GoalResponse.ACCEPT

    def _work(self, work: Callable[[Job], None], job: Job, finished: Future) -> None:
        try:
            work(job)
        except TrajSkillError as error:
            job.result.error_code, job.result.error_msg = error.code, str(error)
        except OSError as error:
            job.result.error_code, job.result.error_msg = InputError.code, str(error)
        except Exception as error:  # the client must still get a result
            self.get_logger().error(traceback.format_exc())
            job.result.error_code, job.result.error_msg = TrajSkillError.code, f"{self.get_name()} failed: {error!r}"
        finished.set_result(None)
        self.executor.wake()

    def _beat(self) -> None:
        if self._job:
            self._job.handle.publish_feedback(self._job.feedback)

    @classmethod
    def main(cls: Any) -> None:
        """Run until SIGINT or SIGTERM, then give a running goal time to brake the arm or close its bag."""
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        try:
            node = cls()
        except TrajSkillError as error:
            print(error, file=sys.stderr)
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            return
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: node.stopping.set())
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not node.stopping.is_set():
            executor.spin_once()
        deadline = time.monotonic() + (2 if node._job else 0)  # it ends sooner, but its result has to travel too
        while time.monotonic() < deadline:
            executor.spin_once(0.1)
        node.destroy_node()
        rclpy.shutdown()
