"""Types, file formats and Franka geometry that every stage shares."""

import os

# torch's threads spin for milliseconds while they wait for each other. When another program holds one's core, a video
# then takes 9 s instead of 0.1 s; with this, 0.3 s. OpenMP reads it once, as torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
