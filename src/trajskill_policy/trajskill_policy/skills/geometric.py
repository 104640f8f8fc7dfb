"""The geometric executor. It is our addition to the paper's method: it needs no training, and generates no video."""

from dataclasses import replace

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array, limit_norm, resample, turned
from trajskill_core.robot import TOOL, Observation
from trajskill_core.steering import approach, pursue
from trajskill_policy.execution import Agent
from trajskill_policy.skills.errands import HAND_ABOVE, HAND_REACH, Errand
from trajskill_policy.skills.grasping import choose_grasp
from trajskill_policy.skills.things import RECOGNISED, Sighting

_RELEASE = 0.008  # above its resting place
_STROKE = 0.08
_FINGERTIPS = 0.012  # from the TCP, sideways and down


def chunk(setpoint: Array, close: bool, done: bool = False) -> Array:
    return np.tile([*setpoint, close, done], (2, 1))


def _glimpse(errand: Errand, seen: Observation, last: Sighting, reach: float) -> Sighting | None:
    """The thing, if it shows near where it last was. What is above it is the arm."""
    thing = errand.step.thing
    view = errand.look.view.around(seen.frame, last.xy, thing.radius + reach + 0.02, last.support + thing.top + 0.02)
    found = thing.find(view, last.support, view.within(last.xy, reach), 1)
    return found[0] if found and found[0].score > RECOGNISED else None


class Carry:
    """Picks the thing up, and sets it down turned as it was shown, give or take a half turn.

    It follows a thing that is nudged. After a miss or a drop it gives up, for the scene to be looked at afresh.
    """

    def __init__(self, errand: Errand) -> None:
        self._errand, self._seen, self._table = errand, errand.start, errand.look.cell.table_height
        self.grasp = choose_grasp(errand) + np.array([0, 0, self._table, 0])
        self._floor = np.maximum(errand.overhead(0.07) + 0.03, errand.overhead(HAND_REACH + 0.03) - HAND_ABOVE + 0.02)
        self._turn, self._gripped, self._moved = errand.end.yaw - errand.start.yaw, False, np.zeros(2)
        self._trim, self._last = np.zeros(3), np.zeros(3)
        self._route()

    @property
    def nudged(self) -> bool:
        return bool(self._moved.any())

    def _route(self) -> None:
        path = self._errand.in_base(self._errand.path)
        along, lever = np.linspace(0, 1, len(path))[:, None], self.grasp[:2] - self._moved - path[0, :2]
        self._yaw = self.grasp[3] + self._turn
        turn = (self._turn + np.pi / 2) % np.pi - np.pi / 2
        shift = (1 - along) * (lever + self._moved) + along * turned(lever, turn)
        path = path + np.hstack([shift, self.grasp[2] - path[0, 2] + _RELEASE * along])
        rim = self._errand.overhead(HAND_REACH)[self._errand.look.view.index(path[-1, :2])] + self._table
        landing = along[:, 0] > 0.5  # the hand itself must not come down on a rim
        path[landing, 2] = path[landing, 2].clip(min=min(rim - HAND_ABOVE + 0.018, path[-1, 2] + 0.03))
        self.path = resample(path, len(path))

    def _follow_thing(self, seen: Observation) -> None:
        clear = seen.state[TOOL][2] - self._table > self._seen.support + self._errand.step.thing.top + 0.035
        found = _glimpse(self._errand, seen, self._seen, 0.08) if clear else None
        if found and np.linalg.norm(shift := found.xy - self._seen.xy) > 0.02 and found.score > 0.8 * self._seen.score:
            self.grasp[:2] += shift
            self._seen, self._moved = replace(self._seen, xy=found.xy), self._moved + shift
            self._route()

    def __call__(self, seen: Observation) -> Array:
        """A real arm stops a little short of its setpoint, so one that stands still near it is sent further."""
        actions, tool = self._act(seen), seen.state[TOOL][:3]
        short, still = actions[0, :3] - tool, np.linalg.norm(tool - self._last) < 0.001 and not seen.busy
        stuck = still and np.linalg.norm(short) < 0.03
        self._trim, self._last = limit_norm(self._trim + 0.25 * short, 0.015) if stuck else 0.9 * self._trim, tool
        actions[:, :3] += self._trim
        return actions

    def _act(self, seen: Observation) -> Array:
        tool = seen.state[TOOL]
        self._gripped |= seen.closed
        if seen.holding:
            aloft = tool[2] > self.grasp[2] + 0.04 or np.linalg.norm(tool[:2] - self.grasp[:2]) > 0.05
            turn = float(franka.turn_to_grasp(self._yaw, tool[3])) * aloft
            step = pursue(tool[:3], self.path, self._table) * (1 if abs(turn) < 0.5 else 0.4)
            left = float(np.linalg.norm(self.path[-1] - tool[:3]))
            step = limit_norm(step, 0.015 + 0.35 * left)  # the servos overshoot a fast landing
            arrived = left < 0.01 and abs(turn) < 0.15
            return chunk(tool + np.append(step, np.clip(turn, -0.5, 0.5)), not arrived)
        if seen.busy or seen.closed:
            return chunk(tool, seen.closed and seen.busy)
        if self._gripped:
            return chunk(tool + np.array([0, 0, 0.08, 0]), False, tool[2] > self.path[-1, 2] + 0.07)
        self._follow_thing(seen)
        setpoint, aligned = approach(tool, self.grasp, care=2.0)
        if np.linalg.norm(self.grasp[:2] - tool[:2]) > 0.03:
            way = self._errand.look.view.index(np.linspace(tool[:2], setpoint[:2], 4))
            setpoint[2] = max(setpoint[2], self._table + self._floor[way].max())
        return chunk(setpoint, aligned)


class Push:
    """Pushes the thing along its path with closed fingers, in strokes. It steps aside to look after each."""

    def __init__(self, errand: Errand) -> None:
        self._errand, self._seen, table = errand, errand.start, errand.look.cell.table_height
        self._low = table + errand.start.support + _FINGERTIPS + 0.004
        self._top = max(table + errand.start.support + errand.step.thing.top + 0.004, self._low)
        self._high = self._top + 0.05
        self.path = errand.in_base(errand.path)
        self._aim()

    def _aim(self) -> None:
        """Plan the next stroke: it begins at `grasp`."""
        away = np.linalg.norm(self.path[:, :2] - self._seen.xy, axis=1)
        ahead = np.flatnonzero((away > _STROKE) & (np.arange(len(away)) > away.argmin()))
        gap = self.path[ahead[0] if len(ahead) else -1, :2] - self._seen.xy
        yaw = np.arctan2(gap[1], gap[0])
        along, across = np.abs((outline := turned(self._errand.step.thing.outline, self._seen.yaw - yaw)).T)
        touched = across < _FINGERTIPS
        rear = (-outline[touched, 0]).max(initial=0) + _FINGERTIPS
        behind = turned(np.array([[-along.max() - 0.03, 0], [-rear, 0]]), yaw) + self._seen.xy
        self.grasp, self._finish = np.array([*behind[0], self._low, yaw]), behind[1] + gap
        self._length = float(np.linalg.norm(gap))
        self._seen, self._phase = replace(self._seen, xy=self._seen.xy + gap), "approach"

    def __call__(self, seen: Observation) -> Array:
        tool = seen.state[TOOL]
        if seen.busy or not seen.closed:
            return chunk(tool, True)
        if self._phase == "approach":
            setpoint, aligned = approach(tool, self.grasp, care=2.0)
            self._phase = "stroke" if aligned else self._phase
            far = np.linalg.norm(tool[:2] - self.grasp[:2]) > 0.02
            return chunk(np.array([*setpoint[:2], max(setpoint[2], self._high * far), setpoint[3]]), True)
        if self._phase == "stroke":
            heading = turned(np.array([1.0, 0]), self.grasp[3])
            left = (self._finish - tool[:2]) @ heading
            self._phase = "look" if left < 0.004 else self._phase
            # Fingers that sink or keep level wedge the thing against the table, so they climb its side as they push.
            ahead = max(left - 0.014, -0.006)
            height = np.interp(ahead, [-0.006, self._length + 0.01], [self._top, self._low])
            return chunk(np.array([*(self._finish - heading * ahead), height, self.grasp[3]]), True)
        towards = limit_norm(self._errand.look.frame.camera.position[:2] - self._seen.xy, 0.1)
        vantage = np.array([*np.maximum(self._seen.xy - towards, [0.33, -1]), self._high + 0.13, tool[3]])
        if np.linalg.norm(vantage - tool) > 0.04:
            backing = np.array([*(self._finish - turned(np.array([0.015, 0]), self.grasp[3])), *vantage[2:]])
            return chunk(vantage if tool[2] > self._high - 0.02 else backing, True)
        found = _glimpse(self._errand, seen, self._seen, 0.07)
        if not found or np.linalg.norm(found.xy - self.path[-1, :2]) < 0.02:
            return chunk(tool, True, done=True)
        self._seen = found
        self._aim()
        return chunk(tool, True)


def plan_geometrically(errand: Errand) -> Agent:
    return Push(errand) if errand.step.push else Carry(errand)
