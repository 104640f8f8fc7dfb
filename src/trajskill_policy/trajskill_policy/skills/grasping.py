"""A grasp from above, chosen from a thing's own points and from what stands around it."""

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array, turned
from trajskill_core.errors import TaskError
from trajskill_policy.skills.errands import HAND_ABOVE, HAND_REACH, Errand
from trajskill_policy.skills.tabletop import PITCH

_WIDEST = franka.MAX_WIDTH - 0.008
_PAD, _FINGER, _TIPS = 0.013, 0.024, 0.012  # a finger's half width and thickness, and its length past the TCP
_CRAMPED = 12  # cells of other things where the fingers or the hand would be
NO_ROOM = "The fingers have no room beside the object. Move its neighbours away."


def _in_the_way(errand: Errand, grasp: Array) -> int:
    """Cells of other things that the open hand would meet at a tool pose, whose height is above the table."""
    tall = errand.others > grasp[2] - _TIPS
    along, across = np.abs(turned(errand.look.view.centres[tall] - grasp[:2], -grasp[3])).T
    fingers = (along < _PAD + 0.003) & (across < franka.MAX_WIDTH / 2 + _FINGER)
    hand = (along < 0.035) & (across < HAND_REACH) & (errand.others[tall] > grasp[2] + HAND_ABOVE)
    return int((fingers | hand).sum())


def roomier_grasp(errand: Errand, grasp: Array) -> Array | None:
    """If a grasp in the base frame, chosen blind to its neighbours, is cramped: a better one at its height."""
    if _in_the_way(errand, grasp - np.array([0, 0, errand.look.cell.table_height, 0])) < _CRAMPED:
        return None
    return np.where([1, 1, 0, 1], choose_grasp(errand), grasp)


def choose_grasp(errand: Errand) -> Array:
    """The tool pose, with its height above the table: across the thing where it is narrow, near its middle."""
    view, support = errand.look.view, errand.start.support
    points, heights = view.centres[errand.own], view.height[errand.own] - support
    middle, top = points.mean(axis=0), np.percentile(heights, 95)
    z = support + max(top - 0.028, top / 2, _TIPS + 0.002)
    towards = np.arctan2(*(errand.look.frame.camera.position[:2] - middle)[::-1])
    best, least, fits = None, np.inf, False
    for yaw in np.radians(np.arange(0, 180, 10)):
        own = turned(points - middle, -yaw)
        for shift in (0, -0.01, 0.01, -0.02, 0.02):
            slab = np.abs(own[:, 0] - shift) < _PAD
            if slab.sum() < 6 or (width := np.ptp(own[slab, 1]) + PITCH) > _WIDEST:
                continue
            # The camera sees only the near side of a round thing, but all of its crown.
            crown = own[slab, 1][heights[slab] > 0.75 * np.percentile(heights[slab], 90)]
            centre, fits = np.array([shift, np.mean(np.percentile(crown, [5, 95]))]), True
            grasp = np.array([*(middle + turned(centre, yaw)), z, yaw])
            blocked, unsure = _in_the_way(errand, grasp), abs(np.sin(yaw - towards))
            cost = width + 0.8 * abs(shift) + 0.004 * blocked + 0.2 * top * unsure
            if blocked < _CRAMPED and cost < least:
                best, least = grasp, cost
    if best is None:
        narrow = f"The object is too wide for the gripper, which takes up to {1000 * _WIDEST:.0f} mm."
        raise TaskError(NO_ROOM if fits else narrow)
    return best
