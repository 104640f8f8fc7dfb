"""`trajskill calibrate`: where a fixed camera is, measured or imported."""
