"""The robot video, from a first frame, an instruction and tracks (Eq. 8)."""

import trajskill_core  # noqa: F401  # before torch, whose threads it sets up
