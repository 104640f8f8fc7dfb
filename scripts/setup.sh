#!/usr/bin/env bash
# All set-up from a fresh clone. Each step is skipped while its inputs are unchanged.
set -eo pipefail
cd "$(dirname "$0")/.."

system_ros=$([ -f /opt/ros/jazzy/setup.bash ] && echo yes || true)
# A system Jazzy's extension modules are built for the system's Python.
python=${PYTHON:-$([ -n "$system_ros" ] && echo /usr/bin/python3 || echo python3)}

fail() { echo "$*" >&2; exit 2; }

# once STAMP FUNCTION FILES...: run FUNCTION unless it already succeeded on these files' contents.
once() {
  local stamp=$1 step=$2 digest
  shift 2
  digest=$(sha256sum "$@" | sha256sum)
  [ "$(cat "$stamp" 2>/dev/null)" = "$digest" ] && return
  "$step"
  echo "$digest" > "$stamp"
}

system_packages() {
  local missing=()
  "$python" -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))' ||
    fail "TrajSkill needs Python 3.11 or 3.12. Choose one with: make setup PYTHON=python3.12"
  "$python" -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  "$python" -c 'import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ||
    missing+=(python3-dev)
  "$python" -c 'import ctypes.util, sys; sys.exit(not ctypes.util.find_library("OSMesa"))' || missing+=(libosmesa6)
  command -v g++ >/dev/null || missing+=(g++)
  [ ${#missing[@]} = 0 ] && return
  [ "$(id -u)" = 0 ] || fail "System packages are missing. Run: sudo apt-get install ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

python_packages() {
  echo "Installing Python packages into .venv"
  "$python" -m venv ${system_ros:+--system-site-packages} .venv
  touch .venv/COLCON_IGNORE
  local lists=(-r ros2_ws/build-tools.txt)
  [ -n "$system_ros" ] || lists+=(-r ros2_ws/ros-wheels.txt)
  .venv/bin/pip install -c constraints.txt -e '.[dev]' "${lists[@]}"
  [ -n "$system_ros" ] || .venv/bin/python scripts/repair_ros_wheels.py
}

workspace() {
  echo "Building the ROS 2 workspace, which takes a few minutes"
  (
    source scripts/env.sh
    local present=()
    for package in control_msgs controller_manager_msgs franka_msgs tf2_msgs; do
      # Importable, and not our own copy from an earlier build.
      [ ! -d "ros2_ws/install/$package" ] && python -c "import $package" 2>/dev/null && present+=("$package")
    done
    cd ros2_ws
    mkdir -p log
    python -m colcon build --symlink-install --base-paths src --packages-ignore "${present[@]}" \
      --cmake-args -DBUILD_TESTING=OFF -DPython3_EXECUTABLE="$VIRTUAL_ENV/bin/python" --no-warn-unused-cli 2>&1 |
      tee log/build.txt | grep --line-buffered '^Finished' ||
      { tail -n 40 log/build.txt >&2; fail "The build failed. All of its output is in ros2_ws/log/build.txt."; }
  )
}

system_packages
once .venv/.installed python_packages pyproject.toml constraints.txt ros2_ws/*.txt
mapfile -t definitions < <(find ros2_ws/src -type f | sort)
once ros2_ws/install/.built workspace .venv/.installed "${definitions[@]}" src/*/{package.xml,setup.cfg}
