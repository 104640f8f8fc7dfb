"""The kitchen in real gz-sim, wherever it is installed. `make test` installs it where it can."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from trajskill_core.errors import InputError
from trajskill_sim.engines import open_kitchen
from trajskill_sim.gazebo.process import gazebo_python
from trajskill_sim.scene import draw_scene

try:
    gazebo_python()
except InputError as absent:
    pytest.skip(str(absent), allow_module_level=True)


def test_it_shows_the_same_scene_as_mujoco_and_feels_a_push():
    with open_kitchen("mujoco", scene := draw_scene(900_500)) as kitchen:
        theirs = kitchen.render()
    with open_kitchen("gazebo", scene) as kitchen:
        kitchen.advance(2)
        assert np.percentile(np.abs(kitchen.render().depth_mm.astype(int) - theirs.depth_mm), 95) <= 2
        assert all(kitchen.pose(food)[0] == pytest.approx(food.position, abs=0.002) for food in scene.foods)
        kitchen.push(np.array([0, 10.0, -15]))
        kitchen.advance(1)
        assert kitchen.force == pytest.approx([0, 10, -15], abs=3)


def test_the_same_nodes_do_the_main_job_in_it(tmp_path):
    options = ["--ros", "--robot", "gazebo", "--executor", "geometric", "--seed", "900500", "--out", tmp_path]
    run = subprocess.run(
        [Path(sys.executable).with_name("trajskill"), "demo", *options], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert json.loads((tmp_path / "result.json").read_text())["steps"][0]["success"]
