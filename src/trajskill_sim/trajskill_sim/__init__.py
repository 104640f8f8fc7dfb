"""The MuJoCo kitchen, its demonstrators and its scripted expert."""

import os

# MuJoCo picks its GL back end on import. Software rendering needs no screen, and at these sizes
# its worker threads cost more than they give.
os.environ.setdefault("MUJOCO_GL", "osmesa")
os.environ.setdefault("LP_NUM_THREADS", "0")
