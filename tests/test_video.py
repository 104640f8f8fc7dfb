"""Video metrics against known answers, and the shipped generator's videos."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scipy import linalg

from trajskill_bringup.cli import main
from trajskill_core.camera import MODEL_SIZE, rescale_pixels
from trajskill_core.errors import InputError
from trajskill_core.timeline import carry_fractions, to_video_time
from trajskill_eval.video import backbones, distances
from trajskill_eval.video.retracking import trajectory_error
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.critic import Critic
from trajskill_generator.dit import Dit
from trajskill_generator.drawing import drawn_tracks, parse_points
from trajskill_generator.path_files import read_points
from trajskill_perception.demos import open_demo
from trajskill_sim.scene import draw_scene


def test_frechet_of_a_shifted_and_scaled_set():
    a = np.random.default_rng(0).normal(size=(50, 4))
    a = (a - a.mean(axis=0)) @ linalg.inv(linalg.sqrtm(np.cov(a.T)))
    assert distances.frechet(a, a) == pytest.approx(0, abs=1e-9)
    assert distances.frechet(a, 3 * a + [1, 2, 0, 0]) == pytest.approx(5 + 4 * (3 - 1) ** 2)


def test_frechet_is_the_textbook_formula():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(count, 6)) @ rng.normal(size=(6, 6)) for count in (40, 70))
    p, q = np.cov(a.T), np.cov(b.T)
    expected = np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + np.trace(p + q - 2 * linalg.sqrtm(p @ q).real)
    assert distances.frechet(a, b) == pytest.approx(expected)


def test_kernel_distance_of_two_points():
    assert distances.kernel(np.zeros((3, 2)), np.ones((3, 2))) == pytest.approx(1 + 8 - 2)


def test_kernel_distance_is_unbiased_even_for_paired_sets():
    rng = np.random.default_rng(0)
    pairs = [(0.8 * a + 0.6 * rng.normal(size=a.shape), a) for a in rng.normal(size=(400, 20, 8))]
    assert np.mean([distances.kernel(*pair) for pair in pairs]) == pytest.approx(0, abs=0.01)


class Probe(torch.nn.Module):
    """Takes what the TorchScript I3D takes, and tells what it was given."""

    def forward(self, x, rescale: bool = True, resize: bool = True, return_features: bool = False):
        assert return_features and not rescale and not resize
        return torch.cat([torch.tensor(x.shape).float(), x[0, :, 0, 0, 0]])[None]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_i3d_is_given_channels_first_clips_of_224_pixels_from_minus_one_to_one(tmp_path):
    torch.jit.script(Probe()).save(tmp_path / "i3d.pt")
    backbone, red = backbones.i3d(tmp_path / "i3d.pt"), torch.tensor([255, 0, 0], dtype=torch.uint8)
    assert backbone.names == ("FVD", "KVD")
    assert backbone.features(red.expand(1, 17, 128, 192, 3)).tolist() == [[1, 3, 17, 224, 224, 1, -1, -1]]
    with pytest.raises(InputError, match="not a TorchScript"):
        backbones.i3d(tmp_path / "absent.pt")


def test_retracking_follows_the_video_and_not_the_path_it_is_scored_against():
    rng = np.random.default_rng(0)
    video = np.tile(cv2.resize(rng.integers(90, 160, (16, 24, 3), np.uint8), MODEL_SIZE), (17, 1, 1, 1))
    frozen, thing = video.copy(), rng.integers(0, 255, (9, 9, 3))
    path = ([30, 90] + carry_fractions()[:, None] * [110, -44]).round().astype(int)
    for frame, (x, y) in zip(video, path, strict=True):
        frame[y - 4 : y + 5, x - 4 : x + 5] = thing
    assert trajectory_error((video, path)) == 0
    assert trajectory_error((frozen, path)) == pytest.approx(np.linalg.norm(path[5:] - path[0], axis=1).mean())


def test_tracks_bring_the_video_nearer_the_real_one(tmp_path):
    out = tmp_path / "video.json"
    assert main(["eval", "video", "--episodes", "6", "--seed", "900500", "--workers", "1", "--json", str(out)]) == 0
    rows = json.loads(out.read_text())["rows"]
    ours, text, frozen = rows["text and tracks"], rows["text only"], rows["frozen first frame"]
    assert "FVD" not in ours
    assert ours["FDD"] < frozen["FDD"]
    assert ours["psnr"] > max(text["psnr"], frozen["psnr"] + 4)
    assert ours["median_trajectory_error"] < 0.015 < text["median_trajectory_error"]


@pytest.mark.parametrize("curved", [False, True])
def test_the_video_follows_a_drawn_path(tmp_path, curved):
    scene = draw_scene(900_501)
    start, end = scene.camera.project(np.array([scene.move.food.position, scene.move.destination.position]))
    points = np.array([start, (start + end) / 2 - [0, 70], end] if curved else [start, end]).round()
    options = ["--seed", "900501", "--out", str(tmp_path), *["--curved"] * curved]
    np.savetxt(tmp_path / "path.txt", points)
    given = ["--path", str(tmp_path / "path.txt")] if curved else [f"{x:g},{y:g}" for x, y in points]
    assert main(["draw", *given, *options]) == 0
    video = np.array([frame for _, frame in open_demo(tmp_path / "generated.mp4").frames()])
    path = to_video_time(drawn_tracks(points, scene.camera.size, curved).xy)[:, 0]
    assert trajectory_error((video, rescale_pixels(path, scene.camera.size, MODEL_SIZE))) < 0.012 * MODEL_SIZE[0]


@pytest.mark.parametrize("text", ["1,2 30.5,4", " [(1, 2), (30.5, 4)]\n", "1 2; 30.5 4"])
def test_paths_as_people_type_them(text):
    assert parse_points(text).tolist() == [[1, 2], [30.5, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2", "not a path"),
        ("1,2 3", "not a path"),
        ("1,2 nan,4", "not a path"),
        ("1,2 99,4", "outside"),
        ("1,2 1,2", "same"),
    ],
)
def test_bad_paths_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        drawn_tracks(parse_points(text), (60, 40))


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n30.5,4",
        "\ufeffMy path\r\n\r\nY (px);X (px);note\r\n2;1;start\r\n4;30,5;\r\n;;\r\n",
        "# y x\n2.0e+00 1.0e+00\n# over the rim\n4  30.5\n",
        ',x,y\n0,"1","2"\n1,30.5,4\n',
        "\t1\t2\n\t30.5\t4\n",
        '{"points": [{"y": 2, "x": 1}, ["30.5", 4]]}',
    ],
)
def test_path_files_as_people_save_them(tmp_path, text):
    (tmp_path / "path").write_bytes(text.encode())
    assert read_points(tmp_path / "path").tolist() == [[1, 2], [30.5, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n#DIV/0!,2\n3,4\n5,6", "line 2 has '#DIV/0!'"),
        ("x,y\n1,2\n30,5,4", "line 3 has 3 values"),
        ("0,1,2\n1,3,4", "line 1 has 3 values"),
        ("x,y\n1,2", "fewer than two"),
        ("[[1, 2], [3, NaN]]", "point 2 has 'nan'"),
        ("[1, 2, 3, 4]", "point 1 is not"),
    ],
)
def test_bad_path_files_are_named(tmp_path, text, cause):
    (tmp_path / "path").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / "path")


@torch.no_grad()
def test_guidance_pushes_a_step_away_from_the_one_without_the_instruction():
    torch.manual_seed(0)
    dit = Dit(config := GeneratorConfig(layers=1, heads=1, steps=1))
    condition, (text, silence) = torch.randn(2, 4, 96, 16, 24), torch.randn(2, 2, 20, 512)
    told, untold = (dit.sample(condition, words, config, 0) for words in (text, silence[:1].expand_as(text)))
    guided = dit.sample(condition, text, replace(config, guidance=6), 0, silence=silence[0])
    assert (told - untold).abs().max() > 1e-3
    assert torch.allclose(guided, untold + 6 * (told - untold), atol=1e-4)


def test_each_of_the_critics_losses_trains_one_side_only():
    critic, painted = Critic(), torch.rand(2, 3, 32, 32, requires_grad=True)
    for name, reached in (("critic", [False, True]), ("fooling", [True, False])):
        loss = critic.losses(painted, torch.rand(2, 3, 32, 32))[name]
        gradients = torch.autograd.grad(loss, [painted, critic[0].weight], allow_unused=True)
        assert [gradient is not None for gradient in gradients] == reached
