#!/usr/bin/env bash
# Installs TrajSkill into a new environment outside the checkout, and runs `trajskill demo` there.
# `wheel` builds one from the working tree; `git` takes the last commit by its URL.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH VIRTUAL_ENV AMENT_PREFIX_PATH

"${PYTHON:-python3}" -m venv env
case ${1:-} in
  wheel) env/bin/pip wheel --quiet --no-deps "$checkout" && package=$(echo trajskill-*.whl) ;;
  git) package="git+file://$checkout" ;;
  *) echo "usage: $0 wheel|git" >&2 && exit 2 ;;
esac
env/bin/pip install --quiet --no-compile --constraint "$checkout/constraints.txt" "$package"
env/bin/trajskill demo --out run
test -s run/report.html
