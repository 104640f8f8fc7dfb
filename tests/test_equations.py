"""The paper's equations against known answers."""

import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from trajskill_core.timeline import GRASPED, PLACED, to_video_time
from trajskill_generator.conditioning import blurred_flow
from trajskill_perception import sampling
from trajskill_perception.demos import Demo
from trajskill_perception.extraction import extract_tracks


def test_eq1_is_a_full_grid_from_a_random_offset():
    offsets = set()
    for seed in range(200):
        grid = sampling.candidate_grid((20, 12), 4, np.random.default_rng(seed))
        x, y = grid.min(axis=0)
        assert {tuple(point) for point in grid} == {(x + 4 * i, y + 4 * j) for i in range(5) for j in range(3)}
        offsets.add((x, y))
    assert offsets == {(x, y) for x in range(4) for y in range(4)}


def test_eq2_is_proportional_to_flow_magnitude():
    flow = np.zeros((2, 3, 2))
    flow[0, 2], flow[1, 0] = (3, 4), (0, -15)
    found = sampling.probabilities(np.linalg.norm(flow, axis=-1), np.array([[2, 0], [0, 1], [1, 1]]))
    assert found.tolist() == [0.25, 0.75, 0]


def test_eq3_is_uniform_from_one_to_the_budget():
    rng = np.random.default_rng(0)
    counts = np.bincount([sampling.draw_count(4, rng) for _ in range(4000)])
    assert counts / 4000 == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.025)


def test_eq4_draws_distinct_points_by_probability():
    rng, candidates, p = np.random.default_rng(0), np.arange(6).reshape(3, 2), np.array([0.2, 0.8, 0])
    singles = [sampling.draw_keypoints(candidates, p, 1, rng)[0, 0] for _ in range(2000)]
    assert singles.count(2) / 2000 == pytest.approx(0.8, abs=0.03)
    assert sorted(sampling.draw_keypoints(candidates, p, 3, rng).tolist()) == [[0, 1], [2, 3]]


def test_eq5_reads_the_flow_where_the_point_now_is():
    x, y = np.meshgrid(np.arange(40.0), np.arange(30.0))
    flow = np.stack([0.5 * x, -0.25 * y], axis=-1)
    tracks = sampling.propagate(np.array([[3, 16]]), [flow] * 3)
    assert tracks[:, 0] == pytest.approx(np.array([[3, 16], [4.5, 12], [6.75, 9], [10.125, 6.75]]))


def test_eq7_is_the_sparse_field_under_a_normalised_gaussian():
    xy = torch.tensor([[[[5.0, 4.0], [11.0, 0.0], [-3.0, 2.0]], [[7.0, 3.0], [10.5, 2.0], [0.0, 2.0]]]])
    sparse = np.zeros((2, 9, 12))
    sparse[:, 4, 5], sparse[:, 0, 11] = (2, -1), (-0.5, 2)
    expected = gaussian_filter(sparse, 1.5, mode="constant", radius=3, axes=(1, 2))
    assert blurred_flow(xy, 9, 12, sigma=1.5, radius=3)[0, 0].numpy() == pytest.approx(expected, abs=1e-6)


def test_paper_sampling_recovers_a_known_shift_in_source_pixels():
    texture = cv2.resize(np.random.default_rng(0).integers(0, 255, (48, 72, 3), np.uint8), (576, 384))
    frames = [(0.1 * t, np.roll(texture, (-2 * t, 3 * t), axis=(0, 1))) for t in range(6)]
    tracks = extract_tracks(Demo("shift", lambda: frames), "paper")
    assert np.median(tracks.xy[-1] - tracks.xy[0], axis=0) == pytest.approx([15, -10], abs=1)


def test_pace_and_pauses_do_not_reach_the_generator():
    def arc(s):
        return np.stack([100 * s, -40 * np.sin(np.pi * s)], axis=-1)[:, None]

    halting = np.concatenate([np.zeros(20), np.linspace(0, 0.4, 9), np.full(40, 0.4), np.linspace(0.4, 1, 50), [1] * 9])
    tremor = np.random.default_rng(0).normal(0, 0.3, (len(halting), 1, 2))
    even, uneven = to_video_time(arc(np.linspace(0, 1, 30))), to_video_time(arc(halting) + tremor)
    assert np.abs(even - uneven).max() < 2
    assert even[GRASPED, 0] == pytest.approx([0, 0])
    assert even[PLACED, 0] == pytest.approx([100, 0], abs=1e-4)
