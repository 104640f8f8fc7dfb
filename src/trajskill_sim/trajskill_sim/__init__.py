"""The MuJoCo kitchen, its demonstrators and its scripted expert."""

import os
from contextlib import suppress
from ctypes.util import find_library
from importlib import import_module

from trajskill_core.errors import InputError

# MuJoCo picks its GL back end on import. Software rendering needs no screen, and at these sizes
# its worker threads cost more than they give.
os.environ.setdefault("MUJOCO_GL", "osmesa")
os.environ.setdefault("LP_NUM_THREADS", "0")
if os.environ["MUJOCO_GL"] == "osmesa" and not find_library("OSMesa"):
    raise InputError("MuJoCo cannot render without OSMesa. Run: sudo apt-get install libosmesa6")

# CUDA builds of torch bring Triton, whose LLVM crashes if it is loaded after OSMesa's.
with suppress(ImportError):
    import_module("triton")
