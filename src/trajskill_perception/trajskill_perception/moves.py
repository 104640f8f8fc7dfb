"""From followed candidates to moves: which are real, and when each is grasped and released."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from trajskill_core.arrays import Array
from trajskill_perception.candidates import LEAST_AREA, Candidate
from trajskill_perception.clip import CELL, Clip
from trajskill_perception.following import Followed
from trajskill_perception.matching import Matcher, cell_grid

LEAST_CONFIDENCE = 0.25
_LEAST_TRAVEL = 0.025  # of the diagonal
_LEAST_PAUSE = 0.3  # seconds that an object lies free between two moves
_RESTING = 0.06  # of the carry's speed


@dataclass(frozen=True)
class Move:
    followed: Followed
    grasp: int  # frames
    release: int
    path: Array  # (T, 2), at rest outside the two
    confidence: float


def _distance(path: Array, point: Array) -> Array:
    return np.linalg.norm(path - point, axis=-1)


def _hand_near(matcher: Matcher, followed: Followed, index: int) -> float:
    """How many cells of the demonstrator lie around the object."""
    offset = _distance((cell_grid(matcher.clip.cells) + 0.5) * CELL, followed.path[index]) - followed.extent
    return float(matcher.hand(index)[(offset > CELL) & (offset < 4 * CELL)].sum())


def _rests(matcher: Matcher, followed: Followed) -> list[int]:
    """The first frame, and one from each later spell in which the object lies free somewhere new, or else the last."""
    clip, path, time = matcher.clip, followed.path, np.array(matcher.clip.time)
    apart, rests = max(2 * followed.radius, 2 * _LEAST_TRAVEL * clip.diagonal), [0]
    for index in range(followed.matches.leaving, len(clip), 2):
        spell = slice(*np.searchsorted(time, time[index] + np.array([-0.55, 0.55]) * _LEAST_PAUSE))
        still = _distance(path[spell], path[index]).max() < 1.5 and followed.seen[spell].min() > 0.4
        if still and _distance(path[rests[-1]], path[index]) > apart and _hand_near(matcher, followed, index) < 0.5:
            rests.append(index)
            if _distance(path[index:], path[index]).max() < apart:
                return rests
    return [*rests, len(clip) - 1] if rests[-1] < len(clip) - 1 else rests


def _setting_off(path: Array, speed: Array, time: Array, radius: float) -> int:
    """The frame at which a path leaves its first point: the last at which the flow is about at rest, near there.

    The path alone cannot tell, since a hand that covers a still object shifts its centroid.
    """
    away = _distance(path, path[0])
    slacks = np.minimum([min(1.5 + 0.4 * radius, 6), 14], away.max() / 3)
    clear = ndimage.minimum_filter1d(away, 5, mode="nearest") > slacks[1] + 4  # it may pass its start again later
    end = clear.argmax() if clear.any() else away.argmax()
    close, near = (np.flatnonzero(away[: end + 1] <= slack)[-1] for slack in slacks)
    first = int(np.flatnonzero(np.abs(time - time[close]) < 0.5)[0])
    spell = speed[first : near + 1]
    resting = max(_RESTING * np.percentile(speed[close:], 90), 1.3 * spell.min())
    return first + int(np.flatnonzero(spell <= resting)[-1])


def _between(clip: Clip, followed: Followed, first: int, last: int) -> tuple[int, int, Array]:
    """Grasp, release and path of the move from one rest to the next."""
    span, radius = slice(first, last + 1), followed.radius
    path, time = followed.path[span], np.array(clip.time)[span]
    into = ndimage.uniform_filter1d(followed.steps[span], 3, axis=0, mode="nearest")
    speed = np.linalg.norm(into, axis=1) / np.gradient(time)
    grasp = first + _setting_off(path, speed, time, radius)
    release = max(last - _setting_off(path[::-1], np.roll(speed, -1)[::-1], time[::-1], radius), grasp + 1)
    release, frames = min(release, last), np.arange(len(clip))
    grasp = min(grasp, release - 1)
    # At both moments the object is at rest, which tells how far the hand's cover shifts its centroid.
    shifts = followed.path[[grasp, release]] - path[[0, -1]]
    shift = np.column_stack([np.interp(frames, [grasp, release], axis) for axis in shifts.T])
    return grasp, release, followed.path[frames.clip(grasp, release)] - shift


def evidence(matcher: Matcher, followed: Followed, grasp: int, release: int) -> dict[str, float]:
    """Reasons to believe in a move, each from 0 to 1."""
    clip, path = matcher.clip, followed.path[grasp : release + 1]
    moves, steps = np.diff(path, axis=0), followed.steps[grasp + 1 : release + 1]
    unexplained = np.linalg.norm(moves - steps, axis=1).sum() / (np.linalg.norm(moves, axis=1).sum() + 1)
    travel, area = _distance(path, path[0]).max(), followed.matches.weight.sum()
    away = _distance(followed.path, path[0]) > travel / 2
    return {
        "it lay still until something took it": matcher.inertia(followed.candidate.mask, grasp, release),
        "it left its place": followed.candidate.evidence,
        "it went somewhere": np.clip(travel / max(_LEAST_TRAVEL * clip.diagonal, 0.6 * followed.radius) - 0.8, 0, 1),
        "it is more than a speck": area / (area + matcher.speck * LEAST_AREA),
        "it was seen elsewhere": np.minimum(followed.seen[away].mean() / 0.5, 1) ** 0.4 if away.any() else 0,
        "it moved with the flow": 1 / (1 + (unexplained / 0.85) ** 6),
    }


def moves_of(matcher: Matcher, followed: Followed) -> list[Move]:
    """One object's moves."""
    spans = [_between(matcher.clip, followed, *rests) for rests in pairwise(_rests(matcher, followed))]
    # Once it has been put down, a round trip is far likelier to be a hand of its colour passing by.
    spans[1:] = [span for span in spans[1:] if _distance(span[2][0], span[2][-1]) > followed.radius]
    return [
        Move(followed, grasp, release, path, float(np.prod([*evidence(matcher, followed, grasp, release).values()])))
        for grasp, release, path in spans
    ]


def _busy(move: Move) -> Array:
    """(T,): the share of its travel that falls in each frame."""
    steps = np.linalg.norm(np.diff(move.path, axis=0), axis=1)
    return steps / (steps.sum() + 1e-9)


def _is_echo(move: Move, better: Move, clip: Clip) -> bool:
    """Whether `move` is a part, a shadow or a reflection of a better one, or something the arm swept by meanwhile."""
    mask, other = move.followed.candidate.mask, better.followed.candidate.mask
    if mask is not other and ndimage.binary_dilation(other, iterations=4)[mask].mean() > 0.5:
        return True
    if _distance(move.path[0], better.path[-1]) < better.followed.radius + CELL and move.grasp <= better.release:
        return mask is not other  # the place that the better one came to cover
    apart = _distance(move.path, better.path)[move.grasp : move.release + 1]
    if move.followed.radius < 0.6 * better.followed.radius and apart.max() < 1.5 * better.followed.extent:
        return True
    if _busy(move)[better.grasp : better.release].sum() < 0.35:
        return False
    shifts = [one.path - one.path[0] for one in (move, better)]
    its_own_way = _distance(shifts[0], shifts[1]).max() > 0.7 * _distance(shifts[1], 0 * shifts[1]).max()
    far = np.median(apart) > 0.12 * clip.diagonal
    return not (its_own_way and far and move.confidence > max(0.6, 0.8 * better.confidence))  # the other hand's


def whole(move: Move, others: list[Move]) -> Candidate | None:
    """The object with those of its parts that were taken for candidates of their own, if there are any.

    A large object that slides slowly leaves its place part by part.
    """
    own = move.followed.candidate
    near = ndimage.binary_dilation(own.mask, iterations=3 * CELL)
    parts = [
        other.followed.candidate
        for other in others
        if other.followed.candidate is not own and other.followed.candidate.evidence > 0.8 * own.evidence
        if _busy(other)[move.grasp : move.release].sum() > 0.7 and (near & other.followed.candidate.mask).any()
        if _distance(other.path[-1], move.path[-1]) < move.followed.extent + other.followed.extent
    ]
    mask = np.any([part.mask for part in (own, *parts)], axis=0)
    return replace(own, mask=mask) if mask.sum() > 1.3 * own.mask.sum() else None


def choose(matcher: Matcher, moves: list[Move]) -> list[Move]:
    """The believable moves, in time order."""
    chosen: list[Move] = []
    for move in sorted(moves, key=lambda move: -move.confidence):
        enough = max(LEAST_CONFIDENCE, np.clip(0.6 * chosen[0].confidence, 0.28, 0.33) if chosen else 0)
        if move.confidence >= enough and not any(_is_echo(move, better, matcher.clip) for better in chosen):
            chosen.append(move)
    return sorted(chosen, key=lambda move: move.grasp)
