"""A running goal of a node."""

import threading
import time
from typing import Any

from trajskill_core.errors import CancelledError, TrajSkillError, UnavailableError
from trajskill_core.ros.topics import Recent


class Job:
    """A running goal, as its worker thread sees it."""

    def __init__(self, handle: Any, action: Any, stopping: threading.Event, keepalive: Recent, patience: float) -> None:
        self.handle, self._stopping, self._keepalive, self._patience = handle, stopping, keepalive, patience
        self.goal, self.feedback, self.result = handle.request, action.Feedback(), action.Result()
        self.interruption: TrajSkillError | None = None
        self._sender, self._heard = "", 0.0

    def progress(self, fraction: float) -> None:
        """Report progress; raises once the goal is cancelled."""
        self.feedback.progress = float(fraction)
        self.check()

    def announce(self, **fields: object) -> None:
        """Set fields of the feedback, and send a change without waiting for the heartbeat."""
        if any(getattr(self.feedback, name) != value for name, value in fields.items()):
            for name, value in fields.items():
                setattr(self.feedback, name, value)
            self.handle.publish_feedback(self.feedback)

    def check(self) -> None:
        """Raises once the goal is cancelled, or a sender that promised signs of life gives none."""
        if self.interruption:
            raise self.interruption
        if self.handle.is_cancel_requested or self._stopping.is_set():
            raise CancelledError("The goal was cancelled.")
        now = time.monotonic()
        for arrival, message in self._keepalive.take():
            goal, _, sender = message.data.partition(" ")
            if goal == bytes(self.handle.goal_id.uuid).hex():
                self._sender, self._heard = sender, arrival
        if self._sender and now - self._heard > self._patience:
            raise UnavailableError(f"The {self._sender} node, which sent the goal, went silent. See its log.")
