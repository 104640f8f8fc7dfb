"""Faults and endurance runs against the real node graph: `trajskill eval faults` and `trajskill eval soak`."""
