"""The node base: a lifecycle node whose slow work is actions with progress, cancellation and a heartbeat."""

import gc
import os
import queue
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_msgs.msg import String

from trajskill_core.cell import DESCRIPTIONS, Cell
from trajskill_core.checkpoint import SHIPPED
from trajskill_core.errors import CancelledError, InputError, TrajSkillError, UnavailableError
from trajskill_core.ros.job import Job
from trajskill_core.ros.topics import Recent, Value

HEARTBEAT = 0.25
DEADLINE = 4.0
"""Seconds without an answer or a heartbeat after which a node counts as absent or dead."""
STEADY = Clock(clock_type=ClockType.STEADY_TIME)


class StageNode(LifecycleNode):
    """Spins on one thread. Goals run on another, one at a time, and only while active.

    Models are loaded on that one too: torch runs a third slower once two threads have each started its workers.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.stopping, self.patience = threading.Event(), DEADLINE
        self._autostart = self.parameter("autostart", True, "Configure and activate without a lifecycle manager")
        self._job: Job | None = None
        self._busy = self._active = False
        self._served: set[str] = set()
        self._failure: BaseException | None = None
        self._last_error = ""
        self._errands: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        threading.Thread(target=self._run_errands, daemon=True).start()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(HEARTBEAT, self._beat, clock=STEADY)
        self.create_timer(1.0, self.diagnose, clock=STEADY)

    def parameter(self, name: str, default: Value, description: str) -> Value:
        return self.declare_parameter(name, default, ParameterDescriptor(description=description, read_only=True)).value

    def checkpoint(self) -> Path:
        return Path(
            self.parameter("checkpoint", "", "Folder of weights, or hf:OWNER/NAME; empty for the shipped ones")
            or SHIPPED
        )

    def cell(self, *wanted: str) -> Cell:
        """Declares these settings of the cell as parameters."""
        defaults = Cell().settings()
        return Cell.of({name: self.parameter(name, defaults[name], DESCRIPTIONS[name]) for name in wanted})

    def configure(self) -> None:
        """Load models. A node that has any serves its action from here, so that clients wait for it."""

    def status(self) -> tuple[str, dict[str, object]]:
        """For /diagnostics: what is wrong, if anything, and figures."""
        return "", {}

    def _run_errands(self) -> None:
        while True:
            self._errands.get()()

    def on_configure(self, _state: Any) -> Any:
        outcome: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

        def configure() -> None:
            try:
                self.configure()
                outcome.put(None)
            except Exception as error:  # rclpy would swallow it
                outcome.put(error)

        self._errands.put(configure)
        if error := outcome.get():
            self._failure = error
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        gc.freeze()  # a full collection over torch's modules takes longer than the arm's deadlines
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _state: Any) -> Any:
        self._active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _state: Any) -> Any:
        self._active = False
        if self._job:
            self._job.interruption = CancelledError(f"The {self.get_name()} node was deactivated.")
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_deactivate

    def diagnose(self) -> None:
        problem, figures = self.status()
        level = DiagnosticStatus.ERROR if problem else DiagnosticStatus.OK if self._active else DiagnosticStatus.WARN
        doing = "working" if self._job else "idle" if self._active else "not active"
        figures |= {"pid": os.getpid(), "last error": self._last_error}
        values = [KeyValue(key=key, value=str(value)) for key, value in figures.items()]
        name = f"trajskill: {self.get_name()}"
        message = DiagnosticArray(
            status=[DiagnosticStatus(level=level, name=name, message=problem or doing, values=values)]
        )
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def report(self, error: BaseException) -> None:
        """Put a goal's error on /diagnostics now."""
        if str(error) != self._last_error:
            self._last_error = str(error)
            self.diagnose()

    def serve(self, action: Any, name: str, work: Callable[[Job], None]) -> None:
        if name in self._served:  # configured again after a clean-up
            return
        self._served.add(name)
        keepalive = Recent(self, String, f"{name}/keepalive", keep=8)

        async def execute(handle: Any) -> Any:
            self._job = job = Job(handle, action, self.stopping, keepalive, self.patience)
            self._last_error, finished = "", Future(executor=self.executor)
            self._errands.put(lambda: self._work(work, job, finished))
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
            if not self._active:
                raise UnavailableError(f"The {self.get_name()} node is not active. Activate it with `ros2 lifecycle`.")
            work(job)
        except TrajSkillError as error:
            job.result.error_code, job.result.error_msg = error.code, str(error)
        except OSError as error:
            job.result.error_code, job.result.error_msg = InputError.code, str(error)
        except Exception as error:  # the client must still get a result
            self.get_logger().error(traceback.format_exc())
            job.result.error_code, job.result.error_msg = TrajSkillError.code, f"{self.get_name()} failed: {error!r}"
        self._last_error = job.result.error_msg
        finished.set_result(None)
        self.executor.wake()

    def _beat(self) -> None:
        if self._job:
            self._job.handle.publish_feedback(self._job.feedback)

    def _start(self) -> None:
        self.trigger_configure()
        if self._failure:
            raise self._failure
        self.trigger_activate()

    @classmethod
    def main(cls: Any) -> None:
        """Run until SIGINT or SIGTERM, then give a running goal time to brake the arm or close its bag."""
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        try:
            node = cls()
            if node._autostart:
                node._start()
        except TrajSkillError as error:
            print(error, file=sys.stderr)
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            return
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: node.stopping.set())
        # Python runs that handler only when the executor next wakes, which is too late for a moving arm.
        bell, rope = socket.socketpair()
        rope.setblocking(False)
        signal.set_wakeup_fd(rope.fileno())
        threading.Thread(target=lambda: bell.recv(1) and node.stopping.set(), daemon=True).start()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not node.stopping.is_set():
            executor.spin_once()
        latest, deadline = time.monotonic() + DEADLINE, 0.0
        while (node._job and time.monotonic() < latest) or time.monotonic() < deadline:
            deadline = time.monotonic() + 0.5 if node._job else deadline  # its result has to travel too
            executor.spin_once(0.1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal's Ctrl-C comes twice under `ros2 launch`
        node.destroy_node()
        rclpy.shutdown()
