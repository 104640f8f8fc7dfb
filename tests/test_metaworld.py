"""MetaWorld behind our conventions, and its benchmark on the shipped weights."""

import json
from dataclasses import fields

import numpy as np
import pytest
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from trajskill_bringup.cli import main
from trajskill_core.checkpoint import SHIPPED, SHIPPED_METAWORLD
from trajskill_core.robot import TOOL, WIDTH
from trajskill_eval import metaworld
from trajskill_perception.agent import agent_tracks
from trajskill_perception.demos import Demo
from trajskill_sim.metaworld.demonstration import film
from trajskill_sim.metaworld.tasks import INSTRUCTIONS, TASKS, TIERS
from trajskill_sim.metaworld.teacher import teach
from trajskill_sim.metaworld.world import world_of

SEED = 900_400


def test_the_tiers_hold_every_task_once_each_with_its_own_sentence():
    assert [len(tasks) for tasks in TIERS.values()] == [28, 11, 6, 5]
    assert {f"{task}-v3" for task in TASKS} == set(ALL_V3_ENVIRONMENTS)
    assert len(set(INSTRUCTIONS.values())) == 50


def test_a_seed_gives_one_layout_whatever_ran_before():
    world = world_of("basketball")  # its hoop drifts from reset to reset in MetaWorld itself
    world.reset(SEED)
    truth, picture = world.truth, world.look().frame.colour
    world.reset(SEED + 1)
    assert not np.allclose(world.truth, truth)
    for _ in range(20):
        world.step(teach(world))
    world.reset(SEED)
    assert np.array_equal(world.landmarks()[[0, 2]], [truth[4:7], truth[-3:]])
    assert np.array_equal(world.look().frame.colour, picture)


def test_the_policy_is_shown_colour_and_four_numbers():
    world = world_of("reach")
    world.reset(SEED)
    sight = world.look()
    assert [field.name for field in fields(sight)] == ["frame", "state", "holding"]
    assert not sight.frame.depth_mm.any()
    assert np.flatnonzero(sight.state).tolist() == [TOOL.start, TOOL.start + 1, TOOL.start + 2, WIDTH]
    x, y = sight.frame.camera.project(world.truth[-3:]).round().astype(int)
    red, green, blue = sight.frame.colour[y, x].astype(int)
    assert red > 2 * max(green, blue)  # the calibration is upright, and the marker is where the goal is


def test_a_reach_is_tracked_on_the_sphere_in_a_film_without_the_robot():
    world = world_of("reach")
    frames = film(world, SEED)
    world.reset(SEED)
    ends = world.camera.project(np.array([world.truth[:3], world.truth[-3:]]))
    assert np.linalg.norm(agent_tracks(Demo("reach", lambda: frames)).path()[[0, -1]] - ends, axis=1).max() < 12
    assert (frames[0][1] != world.look().frame.colour).any(axis=-1).mean() > 0.1


def test_the_tier_mean_weighs_tiers_alike():
    outcomes = {"reach": [1, 1], "door-open": [1, 0], "soccer": [0, 0], "push": [1, 1], "stick-pull": [1, 0]}
    rows = [{"task": task, "success": bool(hit), "expert": True} for task, hits in outcomes.items() for hit in hits]
    found = metaworld.summarise(metaworld.Protocol(SHIPPED_METAWORLD), rows)
    assert found["tier_mean"] == pytest.approx((0.75 + 0 + 1 + 0.5) / 4)
    assert (found["tasks"]["door-open"], found["tiers"]["easy"]["count"]) == (0.5, [3, 4])


@pytest.mark.parametrize("control", ["none", "text-only"])
def test_the_shipped_weights_do_a_task_of_each_tier(tmp_path, monkeypatch, control):
    monkeypatch.chdir(tmp_path)
    options = f"--episodes 1 --seed {SEED} --workers 1 --control {control} --json out.json"
    assert main(["eval", "metaworld", *options.split(), "--tasks", "faucet-close", "hammer", "push", "stick-push"]) == 0
    assert json.loads((tmp_path / "out.json").read_text())["tier_mean"] >= 0.75
    assert not list(tmp_path.glob("runs/*"))


def test_an_interrupted_evaluation_keeps_its_finished_episodes(tmp_path):
    journal, protocol = tmp_path / "journal.jsonl", metaworld.Protocol(SHIPPED_METAWORLD, "text-only")
    arguments = (protocol, ["handle-press"], range(SEED, SEED + 2), 1, journal)
    interrupted = metaworld.run_episodes(*arguments)
    first = next(interrupted)
    interrupted.close()
    with journal.open("a") as file:
        file.write('{"task": "handle-pr')
    rows = list(metaworld.run_episodes(*arguments))
    assert rows[0] == first  # with the seconds that it took then
    assert [row["seed"] for row in rows] == [SEED, SEED + 1]


@pytest.mark.parametrize(
    ("options", "cause"), [(["--tasks", "juggle"], "Unknown task"), (["--checkpoint", str(SHIPPED)], "robot 'fr3'")]
)
def test_wrong_tasks_and_weights_exit_2(capsys, options, cause):
    assert main(["eval", "metaworld", *options]) == 2
    assert cause in capsys.readouterr().err
