"""A client of the recorder node."""

import select
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger
from trajskill_interfaces.action import Demonstrate, RecordDemo

from trajskill_bringup import graph
from trajskill_bringup.starter import running
from trajskill_core import names
from trajskill_core.errors import InputError, UnavailableError
from trajskill_core.ros.client import Stage, call_service
from trajskill_perception.topics import CAPTURE_TOPIC

_START_UP, _DISCOVERY = 60.0, 2.0  # seconds


class Recorder:
    """`check` is called while waiting and may raise."""

    def __init__(self, node: Node, check: Callable[[], None] = lambda: None) -> None:
        self._check = check
        self.stage = Stage(node, RecordDemo, "record_demo", "recorder")
        self.demonstrator = Stage(node, Demonstrate, "sim/demonstrate", names.SIMULATOR)
        self._stop = node.create_client(Trigger, "stop_recording")

    def record_simulation(
        self, bag: Path, demonstrator: str, before_stopping: Callable[[], object] = lambda: None, **goal: object
    ) -> RecordDemo.Result:
        """Record while the simulated demonstrator shows the scene's task."""
        self.demonstrator.require(20)
        recording = self.stage.start(bag=str(bag.absolute()), **goal)
        try:
            recording.wait(until=lambda: bool(recording.feedback and recording.feedback.frames))
            self.demonstrator.start(demonstrator=demonstrator).wait(lambda _: self._check())
            before_stopping()
            call_service(self._stop, "recorder")
            return recording.wait()
        finally:
            recording.cancel()

    def record_camera(
        self, bag: Path, duration: float, stop: Callable[[int], bool] = lambda frames: False, **goal: object
    ) -> RecordDemo.Result:
        """Record for `duration` seconds if that is above 0, or until Ctrl-C, or until `stop` says so."""
        recording = self.stage.start(bag=str(bag.absolute()), duration=duration, **goal)
        with suppress(KeyboardInterrupt):
            while not recording.is_done() and not stop(recording.feedback.frames if recording.feedback else 0):
                self._check()
                time.sleep(0.02)
        if not recording.is_done():
            self._stop.call_async(Trigger.Request())  # unanswered if the same Ctrl-C has stopped the recorder
        return recording.wait()


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _enter_pressed(frames: int) -> bool:
    _say(f"\rRecording: {frames} frames. Enter stops. ", "")
    return bool(select.select([sys.stdin], [], [], 0)[0] and sys.stdin.readline())


def _count_down(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        _say(f"Starting in {int(left) + 1}...")
        time.sleep(left % 1 + 0.001)


def record_at_terminal(args: Namespace) -> RecordDemo.Result:
    """`trajskill record`. It starts the recorder node unless one is running, and the capture node for `--source`."""
    from trajskill_bringup.client import spinning_node  # which imports this module

    if args.bag.exists():
        raise InputError(f"{args.bag} exists, and a recording is never overwritten. Choose another name.")
    person = sys.stdin is not None and sys.stdin.isatty() and not args.demonstrator
    instruction = args.instruction
    if instruction is None and person:
        with suppress(EOFError):
            instruction = input("The task in words (Enter for none): ")
    goal: dict[str, Any] = {"instruction": (instruction or "").strip(), "track": not args.no_tracks}
    with ExitStack() as stack:
        node, specs = stack.enter_context(spinning_node()), [graph.CAPTURE] if args.source else []
        recorder = Recorder(node, lambda: started.check())
        try:
            recorder.stage.require(_START_UP if args.attach or args.demonstrator else _DISCOVERY)
        except UnavailableError:
            if args.attach or args.demonstrator:
                raise
            specs.append(graph.RECORDER)
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        started = stack.enter_context(running(specs, {"source": args.source, "warm_tracker": goal["track"]}, logs))
        topic, deadline = CAPTURE_TOPIC if args.source else args.topic, time.monotonic() + _START_UP
        while not recorder.stage.is_ready() or (args.source and not node.count_publishers(topic)):
            started.check()
            if time.monotonic() > deadline:
                raise UnavailableError("The recorder or the capture node did not start. Check the ROS set-up.")
            time.sleep(0.05)
        if args.demonstrator:
            return recorder.record_simulation(args.bag, args.demonstrator, **goal)
        _count_down(3 * person if args.countdown is None else args.countdown)
        _say("Recording. " if person else "Recording. Ctrl-C stops.\n", "")
        stack.callback(_say, "", "\n" * person)
        return recorder.record_camera(
            args.bag, args.duration, lambda n: person and _enter_pressed(n), topic=topic, **goal
        )


def describe(recorded: RecordDemo.Result, bag: Path) -> str:
    rate = (recorded.frames - 1) / recorded.seconds if recorded.seconds else 0
    gaps = f"{recorded.gaps} gaps, the longest {recorded.longest_gap:.2f} s" if recorded.gaps else "no gaps"
    return (
        f"{recorded.frames} frames of {recorded.topic} in {recorded.seconds:.1f} s, {rate:.1f} a second, {gaps}: {bag}"
    )
