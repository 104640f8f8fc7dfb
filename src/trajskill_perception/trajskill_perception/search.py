"""Finds a clip's moves, without a prompt.

Where nobody is in view at either end, and the first and last frames differ by moved objects alone, colour tells the
whole story. Otherwise a backbone tells the person from the objects, and the objects from their shadows.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress, ignore, part
from trajskill_perception.candidates import Candidate, by_colour, regions
from trajskill_perception.clip import CHANGED, FAINT, Clip
from trajskill_perception.departures import Departures
from trajskill_perception.following import follow
from trajskill_perception.matching import FeatureMatcher, Matcher
from trajskill_perception.moves import LEAST_CONFIDENCE, Move, choose, moves_of, whole

_PLAIN_CONFIDENCE = 0.35
_PUT_BACK = 0.45  # the confidence needed when the last frame shows nothing moved
_MOST_PLAIN_CHANGES = 12


def _is_compact(mask: Array) -> bool:
    """Whether a region is small and clear of the picture's edge, as no person is."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    inside = min(x, y) > 0 and x + width < mask.shape[1] and y + height < mask.shape[0]
    return inside and np.hypot(width, height) < 0.25 * np.hypot(*mask.shape)


def _explains(move: Move, change: Array) -> bool:
    pixels = np.argwhere(change)[:, ::-1]
    return bool(np.linalg.norm(pixels.mean(axis=0) - move.path[[0, -1]], axis=1).min() < move.followed.extent + 6)


class Search:
    """Of a clip that may still grow. Without `backbone`, only colour is used, whoever is in view."""

    def __init__(self, clip: Clip, backbone: bool = True) -> None:
        self.clip, self._backbone = clip, backbone
        self._features: FeatureMatcher | None = None

    def keep_up(self, progress: Progress = ignore, to_the_end: bool = False) -> FeatureMatcher:
        """Do the slow work on the frames so far."""
        self._features = self._features or FeatureMatcher(self.clip)
        self._features.catch_up(progress, to_the_end)
        self.clip.flows(0)
        return self._features

    def moves(self, points: Sequence[Array] = (), progress: Progress = ignore) -> list[Move]:
        """In time order. `points` in the first frame name the objects, if the user has."""
        if max(np.count_nonzero(difference > FAINT) for difference in self.clip.differences) < 16:
            found = []
        elif points:
            found = self._pointed_at(points, progress)
        else:
            found = self._by_colour() or (self._by_features(progress) if self._backbone else [])
        if not found:
            raise InputError(
                f"No object is moved in {self.clip.name}, or none clearly enough to follow. Film with a fixed camera, "
                "from before the grasp, with the object in view; or point at it with --object X,Y."
            )
        return found

    def _by_colour(self) -> list[Move]:
        changes = regions(self.clip.differences[-1] > CHANGED)
        if not 0 < len(changes) <= _MOST_PLAIN_CHANGES or (self._backbone and not all(map(_is_compact, changes))):
            return []
        matcher = Matcher(self.clip)
        matcher.catch_up()
        moves = choose(matcher, self._follow(matcher, by_colour(self.clip, list(filter(_is_compact, changes)))))
        if not moves or min(move.confidence for move in moves) < _PLAIN_CONFIDENCE:
            return []
        stray = sum(change.sum() for change in changes if not any(_explains(move, change) for move in moves))
        least = min(move.followed.candidate.mask.sum() for move in moves)
        return moves if stray < least / 2 or not self._backbone else []

    def _by_features(self, progress: Progress) -> list[Move]:
        matcher = self.keep_up(part(progress, 0, 0.8), to_the_end=True)
        last = len(matcher.keys.frames) - 1
        # An object that was put back in its place shows only when compared with an earlier frame.
        for until, enough in ((last, LEAST_CONFIDENCE), *((last * quarters // 4, _PUT_BACK) for quarters in (2, 3, 1))):
            candidates = Departures(self.clip, matcher.keys, until).candidates()
            matcher.set_scenery([candidate.mask for candidate in candidates])
            moves = self._follow(matcher, candidates, part(progress, 0.8, 1))
            for move in choose(matcher, moves):
                if joined := whole(move, moves):
                    again = moves_of(matcher, follow(matcher, joined))
                    if max(one.confidence for one in again) > 0.85 * move.confidence:
                        moves = [one for one in moves if one.followed is not move.followed] + again
            moves = choose(matcher, moves)
            if moves := [move for move in moves if move.confidence >= enough]:
                return moves
        return []

    def _pointed_at(self, points: Sequence[Array], progress: Progress) -> list[Move]:
        matcher = self.keep_up(part(progress, 0, 0.8), to_the_end=True)
        last, found = len(matcher.keys.frames) - 1, []
        views = [Departures(self.clip, matcher.keys, until) for until in (last, last // 2)]
        for number, point in enumerate(points, 1):
            candidate = max((view.at(point) for view in views), key=lambda one: one.evidence)
            matcher.set_scenery([candidate.mask, *(other.mask for other in views[0].candidates())])
            moves = moves_of(matcher, follow(matcher, replace(candidate, evidence=1.0)))
            if not (moves := [move for move in moves if move.confidence > LEAST_CONFIDENCE / 4]):
                raise InputError(
                    f"Nothing moves away from point {number} of --object in {self.clip.name}. "
                    "Give X,Y on the object, in pixels from the top left of the first frame used."
                )
            found += moves
        return sorted(found, key=lambda move: move.grasp)

    @staticmethod
    def _follow(matcher: Matcher, candidates: list[Candidate], progress: Progress = ignore) -> list[Move]:
        moves: list[Move] = []
        for index, candidate in enumerate(candidates):
            progress(index / len(candidates))
            if candidate.evidence >= max([LEAST_CONFIDENCE, *(0.35 * move.confidence for move in moves)]):
                found = moves_of(matcher, follow(matcher, candidate))
                moves += [move for move in found if move.confidence >= LEAST_CONFIDENCE / 3]
        return moves
