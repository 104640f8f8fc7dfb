"""The benchmark's arithmetic and its baselines' sizes. No time is asserted."""

import json
import os
import subprocess
import sys

import pytest
import torch

from trajskill_bringup.bench.rows import Row, run_measured
from trajskill_bringup.bench.targets import judge
from trajskill_bringup.cli import main
from trajskill_core.errors import TaskError
from trajskill_eval.baselines import stock_cogvideox
from trajskill_eval.baselines.diffusion_policy import DiffusionPolicy
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.model import GeneratorNetwork


def weights(model):
    return sum(weight.numel() for weight in model.parameters())


def test_the_diffusion_policy_has_as_many_weights_as_lerobots():
    with torch.device("meta"):
        assert weights(DiffusionPolicy()) == 263_411_494  # LeRobot 0.7.1, for 14 states, 6 actions and one camera


def test_the_stock_pipeline_is_our_size_and_makes_our_videos():
    ours, theirs = GeneratorNetwork(GeneratorConfig()), stock_cogvideox.small_pipeline(GeneratorConfig())
    assert weights(theirs.transformer) == pytest.approx(weights(ours.dit.transformer), rel=0.05)
    assert weights(theirs.vae) == pytest.approx(weights(ours.vae), rel=0.05)
    assert stock_cogvideox.one_video()().shape == (17, 128, 192, 3)


def test_targets_are_judged_from_the_rows_that_ran():
    rows = [
        Row("extract", "python", "small", 9, 2),
        Row("extract", "baseline", "one frame", 9, 4),
        Row("generate", "ros", "small", 9, 0.24),
        Row("generate", "beside ros", "small", None, 0.2),
        Row("policy step", "python", "small", 9, 0.004),
        Row("policy step", "baseline", "small", None, None, note="not run"),
    ]
    assert [(round(one.value), one.met) for one in judge(rows, frames=50)] == [(100, True), (20, False)]


def test_a_commands_memory_includes_its_children_and_its_failure_is_named(tmp_path):
    child = "import time; kept = b'x' * 200 * 2**20; time.sleep(1); print('done')"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    _, peak, printed = run_measured([sys.executable, "-c", parent], tmp_path)
    assert (200 < peak < 320, printed) == (True, "done\n")
    with pytest.raises(TaskError, match="no luck"):
        run_measured([sys.executable, "-c", "exit('no luck')"], tmp_path)


def test_the_command_times_what_it_is_asked_for(tmp_path):
    options = ["--features", "help", "policy-step", "--interfaces", "python", "command", "--seed", "900600"]
    assert main(["bench", *options, "--json", str(tmp_path / "bench.json")]) == 0
    found = json.loads((tmp_path / "bench.json").read_text())
    assert [(row["feature"], row["note"]) for row in found["rows"]] == [("policy step", "")] * 2 + [("help", "")]
    assert [target["name"] for target in found["targets"]] == ["trajskill --help"]


@pytest.mark.parametrize(("chosen", "spins"), [({}, "1000"), ({"OMP_WAIT_POLICY": "passive"}, "0")])
def test_torchs_threads_soon_stop_spinning_unless_the_user_says_otherwise(chosen, spins):
    env = {name: value for name, value in os.environ.items() if "OMP_" not in name} | {"OMP_DISPLAY_ENV": "verbose"}
    command = [sys.executable, "-c", "import trajskill_generator.vae"]
    assert (
        f"GOMP_SPINCOUNT = '{spins}'"
        in subprocess.run(command, env=env | chosen, capture_output=True, text=True).stderr
    )
