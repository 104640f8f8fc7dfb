"""A demonstration's tracks, by the default object-centred sampling or by the paper's."""

from itertools import pairwise, starmap

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress, ignore, part
from trajskill_core.tracks import Tracks
from trajskill_perception import sampling
from trajskill_perception.change import steady
from trajskill_perception.clip import Clip
from trajskill_perception.demos import Demo
from trajskill_perception.flow import DenseFlow
from trajskill_perception.objects import find_object

BUDGET = 16
"""The paper's N_max."""
_PAPER_STRIDE = 4
_LEAST_SEEN = 0.25


def extract_tracks(demo: Demo, method: str = "object", seed: int = 0, progress: Progress = ignore) -> Tracks:
    samplers = {"object": _on_object, "paper": _as_in_paper}
    if method not in samplers:
        raise InputError(f"Unknown sampling {method!r}. Choose from {', '.join(samplers)}.")
    clip = Clip.read(demo, part(progress, 0, 0.4))
    xy, visible = samplers[method](clip, np.random.default_rng(seed), part(progress, 0.4, 1))
    visible = visible & ((xy > -0.5) & (xy < np.subtract(clip.size, 0.5))).all(axis=-1)
    return Tracks(xy, visible, clip.time, np.zeros(xy.shape[1], int), clip.size).resized(clip.source_size)


def _on_object(clip: Clip, rng: np.random.Generator, progress: Progress) -> tuple[Array, Array]:
    """Eq. 1, 2 and 4 weighted by the object's pixels; the keypoints then move with the object."""
    clip, drift = steady(clip)
    found = find_object(clip, progress)
    candidates = sampling.candidate_grid(clip.size, 1, rng)
    keypoints = sampling.draw_keypoints(candidates, sampling.probabilities(found.weight, candidates), BUDGET, rng)
    return keypoints + (found.path - found.path[0] + drift)[:, None], found.seen[:, None] > _LEAST_SEEN


def _as_in_paper(clip: Clip, rng: np.random.Generator, progress: Progress) -> tuple[Array, Array]:
    """Eq. 1-6 as written."""
    flow, grey = DenseFlow(), clip.grey()
    candidates = sampling.candidate_grid(clip.size, _PAPER_STRIDE, rng)
    probability = sampling.probabilities(np.linalg.norm(flow(*grey[:2]), axis=-1), candidates)
    if not probability.any():
        raise InputError(f"Nothing moves at the start of {clip.name}, where Eq. 2 looks. Use --sampling object.")
    keypoints = sampling.draw_keypoints(candidates, probability, sampling.draw_count(BUDGET, rng), rng)

    def step(index: int, pair: tuple[Array, Array]) -> Array:
        progress(index / len(grey))
        return flow(*pair)

    return sampling.propagate(keypoints, starmap(step, enumerate(pairwise(grey)))), np.array(True)
