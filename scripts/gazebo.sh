#!/usr/bin/env bash
# Installs gz-sim from conda-forge into .gazebo (3.2 GB), unless this machine has Gazebo with its Python modules.
# With --if-possible, a machine that cannot install it is no error.
set -eo pipefail
cd "$(dirname "$0")/.."

fail() { echo "$*" >&2; [ "$optional" = --if-possible ] && exit 0; exit 2; }
optional=$1

if ! .venv/bin/python -c 'import ctypes.util, sys; sys.exit(not ctypes.util.find_library("EGL_mesa"))'; then
  [ "$(id -u)" = 0 ] || fail "Gazebo's camera needs EGL. Run: sudo apt-get install libegl-mesa0 libgl1-mesa-dri"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq libegl-mesa0 libgl1-mesa-dri
fi
if [ -e .gazebo/.installed ] || [ -n "$TRAJSKILL_GAZEBO_PYTHON" ] || compgen -G '/usr/lib/python3/dist-packages/gz/sim*' >/dev/null; then
  exit 0
fi
conda=$(command -v micromamba || command -v mamba || command -v conda) ||
  fail "Gazebo comes from conda-forge. Install micromamba, or Gazebo Harmonic with python3-gz-sim8 and python3-gz-transport13."
echo "Installing Gazebo into .gazebo"
rm -rf .gazebo
"$conda" create --yes --quiet --prefix "$PWD/.gazebo" --override-channels --channel conda-forge \
  python=3.11 gz-sim-python=10.1 gz-math-python gz-msgs-python gz-transport-python sdformat-python
touch .gazebo/.installed
