"""Training episodes from any recording of the arm picking and placing. The labels come from what it went on to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from trajskill_core import franka
from trajskill_core.arrays import Array, resample, turned
from trajskill_core.camera import Frame
from trajskill_core.episodes import Episode
from trajskill_core.errors import InputError
from trajskill_core.robot import BUSY, CLOSED, EMPTY_WIDTH, RATE_HZ, TOOL, WIDTH

LONGEST = 1800
"""Seconds of one recording."""
_STIRRING = 0.0015  # metres of width between two frames
_LEAD = 4  # frames by which a setpoint is ahead of the tool
_BEFORE, _AFTER = 10 * RATE_HZ, RATE_HZ  # the most that is kept before a grasp and after a release
_LEAST_CARRY = 0.03
_POINTS = np.random.default_rng(0).uniform(-1, 1, (8, 3)) * [0.025, 0.012, 0.012]


@dataclass(frozen=True)
class Recording:
    """At `RATE_HZ`."""

    states: Array  # (T, 14), see STATE_NAMES
    frames: Sequence[Frame]
    task: str
    actions: Array | None = None  # (T, 6), where the commands are known


def states_of(joints: Array, width: Array, model: franka.Model) -> Array:
    """State vectors from what was measured. The gripper's commands are read from how its width changes."""
    if not (np.isfinite(joints).all() and np.isfinite(width).all()):
        raise InputError("it has NaN or infinity in its joints or its gripper's width")
    if ((joints < model.low - 0.2) | (joints > model.high + 0.2)).any():
        raise InputError("its joints are outside this arm's range: they must be positions, in radians")
    if not (width.min() > -0.005 and width.max() < franka.MAX_WIDTH + 0.005):
        raise InputError(f"its gripper's width runs from {width.min():.3g} to {width.max():.3g}, not from 0 to 0.08 m")
    if (np.abs(np.diff(joints, axis=0)) * RATE_HZ > 2 * model.velocity).any():
        raise InputError("its joints move faster than the arm can, so its rate or its time stamps are wrong")
    change = np.diff(width, prepend=width[0])
    busy = np.abs(change) > _STIRRING
    closed = (change < 0)[np.maximum.accumulate(busy * np.arange(len(width)))]
    return np.column_stack([joints, franka.tool_pose(joints), width, closed, busy])


def _carries(states: Array) -> Iterator[tuple[slice, int, int]]:
    """The frames of each pick and place, and among them the first and last with the object held."""
    closed, first = states[:, CLOSED] > 0, 0
    spells = [spell for (spell,) in ndimage.find_objects(ndimage.label(closed)[0])]
    for spell, following in zip(spells, [*(one.start for one in spells[1:]), len(states)], strict=True):
        held = spell.start + np.flatnonzero(states[spell, BUSY] == 0)
        if not len(held) or states[held[0], WIDTH] < EMPTY_WIDTH:
            continue  # a miss, which the episode goes on to mend
        tool, end = states[[held[0], held[-1]], TOOL], min(spell.stop + _AFTER + 4, following)
        whole = spell.start - first > 2 and not states[spell.stop : end, BUSY].all()
        if (
            whole
            and states[held[-1], WIDTH] > EMPTY_WIDTH
            and np.linalg.norm(np.diff(tool[:, :3], axis=0)) > _LEAST_CARRY
        ):
            first = max(first, spell.start - _BEFORE)
            yield slice(first, end), held[0] - first, held[-1] - first
        first = end


def episodes_of(recording: Recording) -> Iterator[tuple[Episode, Sequence[Frame]]]:
    """One for each pick and place. The object is taken to lie, until it is grasped, where the tool then is."""
    for span, grasped, placed in _carries(recording.states):
        states, camera = recording.states[span], recording.frames[0].camera
        tool, frames = states[:, TOOL], np.arange(len(states))
        thing = tool[frames.clip(grasped, placed)]
        sideways = turned(_POINTS[:, :2], thing[:, 3:])
        points = thing[:, None, :3] + np.dstack([sideways, np.broadcast_to(_POINTS[:, 2], sideways.shape[:2])])
        if recording.actions is None:
            ahead, following = ((frames + lead).clip(max=frames[-1]) for lead in (_LEAD, 1))
            actions = np.column_stack([tool[ahead], states[following, CLOSED], frames >= frames[-1] - 1])
        else:
            actions = recording.actions[span]
        episode = Episode(
            state=states,
            action=actions,
            camera=np.tile(camera.to_vector(), (len(states), 1)),
            tracks=camera.project(points).reshape(len(states), -1),
            landmarks=thing,
            intent=np.zeros((len(states), 1)),
            path=np.tile(resample(tool[grasped : placed + 1, :3], 16).ravel(), (len(states), 1)),
        )
        yield episode, recording.frames[span]
