"""Replaying a skill in the scene as it now is: finding its things, warping its paths, and checking each step."""
