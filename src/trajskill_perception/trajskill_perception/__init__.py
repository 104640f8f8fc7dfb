"""From a recorded demonstration to sparse tracks (Eq. 1-6)."""

import trajskill_core  # noqa: F401  # before torch, whose threads it sets up
