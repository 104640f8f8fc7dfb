"""Skills and the geometric executor, in this process, against simulator truth."""

import json
from dataclasses import replace

import numpy as np
import pytest

from trajskill_bringup.cli import main
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.cell import Cell
from trajskill_core.checkpoint import SHIPPED
from trajskill_core.clips import keyframes
from trajskill_core.episodes import Dataset, Rig
from trajskill_core.errors import InputError, TaskError
from trajskill_core.files import write_video
from trajskill_core.growing import growing
from trajskill_core.robot import CLOSED
from trajskill_core.skills import Skill, find_skill
from trajskill_core.timeline import FRAMES, GRASPED, PLACED
from trajskill_eval.kitchen import run_episode
from trajskill_eval.replay import SimulatedBody, replay
from trajskill_eval.report import Stopwatch
from trajskill_eval.trials import Protocol
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.stills import make_skill
from trajskill_policy.skills.collecting import Keeper, collect
from trajskill_policy.skills.geometric import plan_geometrically
from trajskill_policy.skills.steps import ATTEMPTS, Performance
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.layouts import rearranged
from trajskill_sim.scene import draw_camera
from trajskill_sim.worlds import World


@pytest.fixture(scope="module")
def skill(filmed):
    return make_skill(filmed[0], extract_tracks(filmed[0]), "tidy <up>")


@pytest.mark.parametrize(
    "options",
    [
        {"new_layout": True},
        {"moves": 3},
        {"executor": "geometric", "unseen_world": True, "new_layout": True},
        {"executor": "geometric", "mishap": "nudge"},
        {"executor": "geometric", "preset": "push"},
    ],
    ids=str,
)
def test_a_skill_is_replayed_and_the_robot_knows_it(options):
    row = run_episode(SHIPPED, Protocol(**options), 900_400)
    assert (row["success"], row["agrees"]) == (True, True), row
    assert len(row["steps"]) == options.get("moves", 1)
    assert row["mishap"] == ("mishap" in options)


@pytest.mark.parametrize("seed", [900_401, 40_024], ids=["in the open", "between the pan and another food"])
def test_the_policy_takes_up_what_it_dropped(seed):
    row = run_episode(SHIPPED, Protocol(mishap="drop"), seed)
    assert (row["success"], row["agrees"], row["steps"][0]["attempts"]) == (True, True, 2), row
    assert (row["mishap"], len(row["steps"])) == (True, 1)


def test_the_policy_leaves_an_object_that_lies_within_the_hands_reach_of_the_carton(filmed, skill):
    scene = filmed[1].scene
    away = scene.foods[0].xy - scene.obstacle.xy
    food = replace(scene.foods[0], xy=scene.obstacle.xy + 0.11 * away / np.linalg.norm(away))
    with Kitchen(scene := replace(scene, foods=(food, *scene.foods[1:]))) as kitchen:
        start = kitchen.joints
        found = replay(skill, kitchen, [scene.move], SHIPPED, Stopwatch())
        assert kitchen.joints == pytest.approx(start, abs=0.02)
    assert "too near something tall" in found.complaint


def test_the_warped_path_joins_the_new_places_and_keeps_its_height(filmed, skill):
    scene, (move,) = rearranged(filmed[1].scene, filmed[1].moves)
    with Kitchen(scene) as kitchen:
        (errand,) = Performance(skill, SimulatedBody(kitchen), Cell()).preview(can_push=False)
    assert errand.path[0, :2] == pytest.approx(move.food.xy, abs=0.015)
    assert errand.path[-1, :2] == pytest.approx(move.destination.xy, abs=0.035)
    assert errand.step.path[:, 2].max() == pytest.approx(np.ptp(filmed[1].demonstration.path[:, 2]), abs=0.025)
    assert errand.path[:, 2].max() > errand.step.path[:, 2].max() - 0.005


def twinned(scene):
    twin = replace(scene.foods[0], kind=replace(scene.foods[0].kind, name="twin"), xy=scene.foods[1].xy)
    return replace(scene, foods=(scene.foods[0], twin))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scene: replace(scene, foods=scene.foods[1:]), "object is missing"),
        (lambda scene: replace(scene, destinations=scene.destinations[1:]), "destination is missing"),
        (twinned, "object is ambiguous"),
        (
            lambda scene: replace(scene, camera=draw_camera(np.random.default_rng(1), np.array([1.2, 0.4, 0.8]))),
            "camera is not",
        ),
    ],
)
def test_nothing_moves_when_a_thing_is_missing_or_ambiguous(filmed, skill, spoil, cause):
    with Kitchen(spoil(filmed[1].scene)) as kitchen:
        start = kitchen.joints
        with pytest.raises((TaskError, InputError), match=cause):
            Performance(skill, SimulatedBody(kitchen), Cell()).run(plan_geometrically, can_push=True)
        assert kitchen.joints == pytest.approx(start, abs=1e-3)


def test_a_demonstration_is_refused_in_a_scene_that_was_not_reset(filmed, skill):
    with (
        Kitchen(rearranged(filmed[1].scene, filmed[1].moves)[0]) as kitchen,
        pytest.raises(TaskError, match="not reset"),
    ):
        Performance(skill, SimulatedBody(kitchen), Cell(), as_shown=True).preview(can_push=True)


def test_a_step_that_cannot_work_is_given_up_and_named(filmed, skill):
    with Kitchen(filmed[1].scene) as kitchen:
        kitchen.set_slippery(True)
        found = replay(skill, kitchen, filmed[1].moves, None, Stopwatch())
    assert found.complaint.startswith("Step 1 of 1 failed. The object was not taken.")
    assert (found.reports[0].attempts, found.reports[0].success, found.verdict.success) == (ATTEMPTS, False, False)


def test_the_robot_collects_episodes_in_placements_of_its_own(filmed, skill, tmp_path):
    with Kitchen(filmed[1].scene) as kitchen, growing(tmp_path, {}, Rig("fr3", 10, MODEL_SIZE)) as kept:
        collect(Performance(skill, SimulatedBody(kitchen), Cell()), Keeper(kept, "tidy"), 2, seed=0)
    first, second = map((dataset := Dataset(tmp_path)).episode, (0, 1))
    assert (len(dataset), dataset.fault(0), dataset.fault(1)) == (2, "", "")
    assert first.poses[0, 0, :2] == pytest.approx(filmed[1].move.food.xy, abs=0.015)
    assert np.linalg.norm(first.poses[0, 0, :2] - second.poses[0, 0, :2]) > 0.03
    assert second.state[keyframes(second), CLOSED].tolist() == [GRASPED <= frame <= PLACED for frame in range(FRAMES)]


def test_a_skill_is_saved_listed_and_never_silently_replaced(tmp_path, monkeypatch, capsys, filmed, skill):
    monkeypatch.setenv("TRAJSKILL_SKILLS", str(tmp_path / "skills"))
    skill.save(tmp_path / "skills/tidy up.skill.npz")
    assert np.array_equal(Skill.load(find_skill("tidy up")).depth_mm, skill.depth_mm)
    write_video(clip := tmp_path / "clip.mp4", (image for _, image in filmed[0].frames()), 15)
    (tmp_path / "skills/broken.skill.npz").write_text("no")
    for name, cause in (("tidy up", "already a skill"), ("../up", "cannot name"), ("flat", "has no depth")):
        assert main(["skill", "save", name, str(clip)]) == 2
        assert cause in capsys.readouterr().err
    assert main(["skill", "list"]) == 0
    listed = capsys.readouterr().out
    assert "tidy up  1 step  tidy <up>" in listed
    assert "is not a skill" in listed
    assert main(["skill", "run", "tidy"]) == 2
    assert "saved: broken, tidy up" in capsys.readouterr().err


def test_the_geometric_executor_is_named_in_its_results_and_pushes_a_real_clip(real_clips, tmp_path):
    assert main(["run", str(real_clips / "push_snack_box.mp4"), "--executor", "geometric", "--out", str(tmp_path)]) == 0
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["executor"], result["checkpoint"]) == ("geometric", {})
    assert np.ptp(np.array(result["carried_path"])[:, 2]) < 0.01
    assert "Geometric executor" in (tmp_path / "report.html").read_text()


def test_an_unseen_world_has_holes_noise_and_a_wrong_calibration():
    with Kitchen(scene := World.draw(900_400).scene(0)) as kitchen:
        first, second = kitchen.render(), kitchen.render()
    both = (first.depth_mm > 0) & (second.depth_mm > 0)
    assert 0.03 < 1 - both.mean() < 0.5
    assert np.std(first.depth_mm[both].astype(float) - second.depth_mm[both]) > 3
    assert np.linalg.norm(first.camera.position - scene.camera.position) == pytest.approx(0.005)
