SHELL := /bin/bash
SEED ?= 0
ROBOT ?= mujoco
export PYTHON
RUN := source scripts/env.sh &&

.PHONY: demo test lint setup clean

demo: setup
	@$(RUN) exec trajskill demo --ros --robot "$(ROBOT)" --seed "$(SEED)"

test: lint
	$(RUN) pytest

lint: setup
	$(RUN) ruff check . && ruff format --check . && mypy && lint-imports

setup:
	@scripts/setup.sh

clean:
	rm -rf .venv ros2_ws/build ros2_ws/install ros2_ws/log
