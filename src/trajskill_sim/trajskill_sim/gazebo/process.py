"""Starts Gazebo on this host alone, and passes it requests."""

import json
import os
import socket
import subprocess
import uuid
from pathlib import Path
from typing import Any

from trajskill_core.errors import InputError, UnavailableError

_INSTALLED = Path(__file__).resolve().parents[4] / ".gazebo/bin/python"
_SYSTEM = Path("/usr/lib/python3/dist-packages/gz")
_PATIENCE = 120.0
_KEPT = ("HOME", "PATH", "LANG", "TMPDIR", "LIBGL", "MESA", "LP_", "__EGL", "NVIDIA", "GZ_SIM", "GZ_RENDERING")


def gazebo_python() -> Path:
    """TRAJSKILL_GAZEBO_PYTHON, the one that `make gazebo` installs, or the system's if it has Gazebo's modules."""
    if chosen := os.environ.get("TRAJSKILL_GAZEBO_PYTHON"):
        return Path(chosen)
    if (_INSTALLED.parents[1] / ".installed").exists():
        return _INSTALLED
    if any(_SYSTEM.glob("sim*")):
        return Path("/usr/bin/python3")
    raise InputError("Gazebo is not installed. In a clone, run `make gazebo`.")


class Gazebo:
    def __init__(self, world: Path, **settings: Any) -> None:
        python, self._log = gazebo_python(), world.with_name("gazebo.log")
        # Ours holds ROS's libraries, which are not Gazebo's. With no DISPLAY, Ogre renders through EGL.
        environment = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
        environment |= {"GZ_IP": "127.0.0.1", "GZ_PARTITION": uuid.uuid4().hex, "GZ_HOMEDIR": str(world.parent)}
        if (resources := python.parents[1] / "lib/OGRE-Next").exists():
            environment["OGRE2_RESOURCE_PATH"] = str(resources)
        ours, theirs = socket.socketpair()
        with ours, theirs, self._log.open("wb") as log:
            command = list(map(str, (python, "-I", Path(__file__).with_name("server.py"), world, theirs.fileno())))
            self._process = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, pass_fds=[theirs.fileno()], start_new_session=True
            )
            ours.settimeout(_PATIENCE)
            self._line = ours.makefile("rwb")
        self._line.write(json.dumps(settings).encode() + b"\n")

    def ask(self, **request: Any) -> tuple[dict[str, Any], bytes]:
        try:
            self._line.write(json.dumps(request).encode() + b"\n")
            self._line.flush()
            answer = json.loads(self._line.readline())
            return answer, self._line.read(answer["bytes"])
        except (OSError, ValueError) as error:
            said = " ".join(self._log.read_text(errors="replace").split())[-400:]
            raise UnavailableError(f"Gazebo stopped or does not answer. Its last words: {said}") from error

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
