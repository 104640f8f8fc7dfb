"""Scenes, physics, scoring and staging."""

from copy import copy

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.errors import InputError
from trajskill_core.trajectory import Trajectory
from trajskill_eval.summary import summarise
from trajskill_eval.trials import Protocol, Trial
from trajskill_policy.execution import execute
from trajskill_sim.driver.audit import AT_REST
from trajskill_sim.expert import expert_action, grasp_pose
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.paths import side_passed
from trajskill_sim.referee import Referee
from trajskill_sim.robot import SimulatedRobot
from trajskill_sim.scene import Move, draw_scene
from trajskill_sim.staging import fit_path, path_rms


def test_every_scene_offers_a_choice_that_the_instruction_does_not_settle():
    for seed in range(60):
        trial = Trial.draw(seed, Protocol())
        assert len(trial.scene.foods) >= 3
        assert len(trial.scene.destinations) >= 2
        assert not any(item.kind.name in trial.instruction for item in trial.scene.loose)
        pixels = trial.scene.camera.project(np.array([item.position for item in trial.scene.loose]))
        assert ((pixels > 0) & (pixels < trial.scene.camera.size)).all()


def test_the_paper_preset_has_the_banana_at_three_distances():
    moves = [Trial.draw(seed, Protocol(preset="paper")).move for seed in range(3)]
    assert {(move.food.kind.name, move.destination.kind.name) for move in moves} == {("banana", "basket")}
    assert [np.linalg.norm(move.food.xy - move.destination.xy) for move in moves] == pytest.approx([0.2, 0.3, 0.4])


def test_demonstrations_pass_an_obstacle_on_either_side():
    trials = [Trial.draw(seed, Protocol(preset="obstacle")) for seed in range(40)]
    assert 10 < sum(side_passed(trial.demonstration.path, trial.scene.obstacle.xy) == 1 for trial in trials) < 30
    assert side_passed(np.array([[-1, 0, 0], [0, 1, 0], [1, 0, 0]]), np.zeros(2)) == 1


def test_depth_and_calibration_put_the_counter_at_height_zero():
    with Kitchen(draw_scene(1)) as kitchen:
        frame = kitchen.render().resized(MODEL_SIZE)
    pixels = np.stack(np.meshgrid(np.arange(192), np.arange(60, 128)), axis=-1)
    points = frame.camera.position + frame.camera.rays(pixels) * frame.depth_mm[60:, :, None] / 1000
    assert np.median(np.abs(points[..., 2])) < 0.001


def test_the_referee_accepts_the_demonstrated_move_and_nothing_else():
    trial = Trial.draw(3, Protocol())
    scene, path = trial.scene, trial.demonstration.path + np.array([0, 0, 0.008])
    with Kitchen(scene, size=(48, 32)) as kitchen:
        referee, other = Referee(kitchen, scene.move), Referee(kitchen, Move(scene.foods[0], scene.destinations[1]))
        assert "never lifted" in referee.verdict().reason
        robot = SimulatedRobot(kitchen, 0.1, lambda _: (referee.watch(), other.watch()))
        execute(
            robot, lambda seen: np.tile(expert_action(seen.state, grasp_pose(kitchen, scene.foods[0]), path), (2, 1))
        )
        assert referee.verdict().success
        assert "is not in" in other.verdict().reason
        kitchen.place(scene.foods[1], scene.foods[1].position + np.array([0.025, 0, 0]))
        assert "displaced" in referee.verdict().reason
        assert kitchen.model.neq == 1  # the fingers' coupling: nothing is welded


def test_the_brakes_stop_the_arm_at_any_moment_and_fling_nothing():
    trial = Trial.draw(3, Protocol())
    food, path, stops = trial.scene.foods[0], trial.demonstration.path, []
    with Kitchen(trial.scene, size=(48, 32)) as kitchen:

        def brake(_):
            twin = copy(kitchen)
            twin.data, twin.model = copy(kitchen.data), copy(kitchen.model)
            twin._fingers = copy(kitchen._fingers)
            twin.follow(Trajectory.hold(twin.joints, twin.time))
            twin.set_braked(True)
            twin.advance(0.1)
            travels = twin.joints - kitchen.joints, twin.pose(food)[0] - kitchen.pose(food)[0]
            stops.append([np.abs(one).max() for one in (*travels, twin.velocities)])

        robot = SimulatedRobot(kitchen, 0.1, brake)
        execute(robot, lambda seen: np.tile(expert_action(seen.state, grasp_pose(kitchen, food), path), (2, 1)))
    assert len(stops) > 30
    assert (np.max(stops, axis=0) < [0.03, 0.05, AT_REST]).all()


@pytest.mark.parametrize("direction", [1, -1])
def test_a_path_is_fitted_by_one_similarity(direction):
    s = np.linspace(0, 1, 20)
    pixels = np.column_stack([300 + direction * 200 * s, 250 + 30 * s - 90 * np.sin(np.pi * s)])
    path = fit_path(pixels)
    assert np.ptp(pdist(path) / pdist(pixels)) < 1e-12
    assert path[0, 2] == pytest.approx(path[-1, 2])
    assert path[10, 2] > 0.1
    assert np.sign(path[-1, 1] - path[0, 1]) == direction
    assert path_rms(path, path + np.array([0.02, 0, 0])) == pytest.approx(0.02)
    assert path_rms(path[:5], path) > 0.1


def test_a_path_that_returns_is_refused():
    with pytest.raises(InputError, match="ends where it began"):
        fit_path(np.array([[0.0, 0], [50, 50], [0, 0]]))


def test_intervals_are_wilsons():
    rows = [{"success": index < 190, "pick": True, "seconds": {}} for index in range(200)]
    assert summarise(rows)["success_interval"] == pytest.approx([0.9104, 0.9726], abs=1e-4)
