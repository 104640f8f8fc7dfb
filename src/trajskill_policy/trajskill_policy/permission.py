"""Whether the arm may move: the latched fault, the operator's enable, and which demonstrations have run slowly."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from trajskill_core import franka
from trajskill_core.cell import SLOW, Cell
from trajskill_core.errors import FaultError, InputError, TaskError

ENABLE_WITHIN = 120.0


def check_weights(cards: Sequence[dict[str, Any]], cell: Cell, real: bool) -> None:
    for card in cards:
        if franka.MODELS.get(card["robot"]) is not franka.MODELS[cell.robot_type]:
            raise InputError(f"These weights are for the {card['robot']}. Train some on this {cell.robot_type}.")
        if real and card.get("data") != "real":
            raise InputError(
                "These weights were trained in simulation only, and this arm is not the simulator's. "
                "Use the geometric executor, or train on this cell's own episodes."
            )


class Permission:
    """None of it outlives the process, so a restarted node starts disabled and slow."""

    def __init__(self, cell: Cell) -> None:
        self._cell, self.fault = cell, ""
        self._waiting, self._enabled = False, threading.Event()
        self._proven: set[int] = set()

    def check_unlatched(self) -> None:
        if self.fault:
            raise FaultError(f"A fault is latched; run `trajskill recover` once it is mended. {self.fault}")

    def latch(self, fault: str) -> None:
        self.fault = fault
        self._proven.clear()

    def enable(self) -> bool:
        """Only a goal that is waiting can be enabled: consent is never stored for a goal that nobody has seen."""
        if self._waiting:
            self._enabled.set()
        return self._waiting

    def await_enable(self, check: Callable[[], None]) -> None:
        self._enabled.clear()
        self._waiting, deadline = True, time.monotonic() + ENABLE_WITHIN
        try:
            while not self._enabled.wait(0.02):
                check()
                if time.monotonic() > deadline:
                    raise TaskError(f"Nobody enabled the arm within {ENABLE_WITHIN:.0f} s. Run `trajskill enable`.")
        finally:
            self._waiting = False

    def pace(self, real: bool, demonstration: int | None) -> float:
        slow = self._cell.mode == "cartesian" or (real and demonstration not in self._proven)
        return min(self._cell.speed, SLOW) if slow else self._cell.speed

    def prove(self, demonstration: int) -> None:
        self._proven.add(demonstration)
