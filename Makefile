SHELL := /bin/bash
SEED ?= 0
ROBOT ?= mujoco
EXECUTOR ?= learned
export PYTHON
RUN := source scripts/env.sh &&

.PHONY: demo test check-wheel lint setup gazebo clean

demo: setup $(filter gazebo,$(ROBOT))
	@$(RUN) exec trajskill demo --ros --robot "$(ROBOT)" --seed "$(SEED)" --executor "$(EXECUTOR)"

test: lint
	@scripts/gazebo.sh --if-possible
	$(RUN) pytest

check-wheel: setup
	@scripts/check_install.sh wheel

lint: setup
	$(RUN) ruff check . && ruff format --check . && mypy && lint-imports

setup:
	@scripts/setup.sh

gazebo: setup
	@scripts/gazebo.sh

clean:
	rm -rf .venv .gazebo ros2_ws/build ros2_ws/install ros2_ws/log
