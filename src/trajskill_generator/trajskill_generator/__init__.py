"""The robot video, from a first frame, an instruction and tracks (Eq. 8)."""
