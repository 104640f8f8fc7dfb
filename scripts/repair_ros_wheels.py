"""The ROS wheels' CMake exports name their builder's Python and NumPy include folders. Point them at ours."""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np

FOLDERS = {
    r'(?<=[";])/[^";]*/numpy/_?core/include': np.get_include(),
    r'(?<=[";])/[^";]*/include/python3\.\d+': sysconfig.get_path("include"),
}

for export in Path(sys.prefix).glob("share/*/cmake/*.cmake"):
    repaired = original = export.read_text()
    for pattern, folder in FOLDERS.items():
        repaired = re.sub(pattern, folder, repaired)
    if repaired != original:
        export.unlink()  # it may be a hard link into an installer's cache
        export.write_text(repaired)
