"""torchvision's RAFT-large, the paper's flow, at the paper's size."""

from collections.abc import Callable

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import PAPER_SIZE
from trajskill_perception.raft import Raft, architectures


def one_pair() -> Callable[[], list[Array]]:
    raft, (before, after) = (
        Raft(architectures().raft_large()),
        np.random.default_rng(0).integers(256, size=(2, 1, *PAPER_SIZE[::-1]), dtype=np.uint8),
    )
    return lambda: raft.each(before, after)
