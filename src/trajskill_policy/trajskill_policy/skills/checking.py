"""What became of an errand, from the scene before it and after it."""

from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from trajskill_policy.skills.errands import Errand, Look
from trajskill_policy.skills.tabletop import disc, grown
from trajskill_policy.skills.things import RECOGNISED, Thing

_TALL, _VACATED = 0.02, 10  # metres, and cells


def delivered(errand: Errand, look: Look) -> bool:
    """Whether the thing lies on its area, and more convincingly than where it started."""
    thing, supports = errand.step.thing, [errand.end.support, errand.path[-1, 2]]
    there = look.sightings(thing, supports, grown(errand.area, 0.03))
    if not there or there[0].score < RECOGNISED or not errand.holds(thing.settled(look.view, there[0])):
        return False
    at_start = look.sightings(thing, [errand.start.support], look.view.within(errand.start.xy, 0.02) & ~errand.area)
    return not at_start or at_start[0].score < there[0].score


def disturbed(errand: Errand, look: Look) -> bool:
    """Whether something else has left its place, outside the destination."""
    view = look.view
    vacated = (errand.others > _TALL) & view.known & ~grown(view.height > _TALL / 2, 0.01)
    own = grown(errand.own, 0.02) | grown(errand.area, 0.03)
    return bool((vacated & ~own & grown(look.reachable, 0.05)).sum() > _VACATED)


def tumbled(errand: Errand, look: Look) -> Errand | None:
    """The same errand for a thing that has fallen over or leans on something: it is what is new, and of its colours."""
    view, thing = look.view, errand.step.thing
    new = (view.height > cv2.dilate(errand.others, disc(0.005)) + 0.01) & thing.has_colour(view) & look.reachable
    labels, count = ndimage.label(grown(new, 0.005))
    areas = np.bincount(labels[new], minlength=count + 1)
    if not 0.3 < areas.max() / len(thing.outline) < 2.5 or np.sort(areas)[-2] > 0.6 * areas.max():
        return None
    mask = cv2.morphologyEx((new & (labels == areas.argmax())).view(np.uint8), cv2.MORPH_CLOSE, disc(0.005)) > 0
    on_area = errand.area[mask].mean() > 0.95  # then it leans on no rim
    support = float(np.percentile(errand.others[mask], 80) if on_area else max(view.level(mask) - 0.9 * thing.top, 0))
    fallen = Thing.learn(view, mask, support)
    return replace(
        errand, step=replace(errand.step, thing=fallen), look=look, start=fallen.home, end=replace(errand.end, yaw=0.0)
    )
