"""From a recorded demonstration to sparse tracks (Eq. 1-6)."""
