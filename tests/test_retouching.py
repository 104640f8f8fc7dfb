"""Where the retoucher's windows lie, and what it may change."""

import pytest
import torch

from trajskill_core.timeline import FRAMES, GRASPED, carry_fractions
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.model import GeneratorNetwork
from trajskill_generator.retouching import ANCHOR, SIDE, Retoucher, windows

# Each pixel holds its own x, y and frame.
PLACES = torch.cartesian_prod(*map(torch.arange, (FRAMES, 128, 192))).flip(1).view(1, FRAMES, 128, 192, 3).byte()


def path_between(start, end):
    return torch.tensor(start).lerp(torch.tensor(end), torch.tensor(carry_fractions()).float()[:, None])[None]


def window(video, path, frame, following):
    return windows(video, torch.tensor([0]), torch.tensor([frame]), path, torch.tensor([following]))


def test_each_view_is_cut_from_its_frame_and_place():
    path = torch.tensor([40.5, 60.5]) + torch.arange(FRAMES)[None, :, None] * torch.tensor([5, -1])
    at_anchor = window(PLACES, path, 10, True).views[0, int(ANCHOR[1]), int(ANCHOR[0])].view(-1, 3).tolist()
    assert at_anchor == [[90, 50, 10], [90, 50, 0], [40, 60, 0], [40, 60, 16], [60, 56, 4], [85, 51, 9], [95, 49, 11]]
    at_anchor = window(PLACES, path, 16, False).views[0, int(ANCHOR[1]), int(ANCHOR[0])].view(-1, 3).tolist()
    assert at_anchor == [[40, 60, frame] for frame in (16, 0, 0, 16, 4, 15, 16)]


def test_a_mirrored_video_gives_mirrored_windows():
    path, flip = path_between([10.3, 90.1], [150.8, 40.6]), torch.tensor([-1, 1])
    plain = window(PLACES, path, 7, True)
    mirrored = window(PLACES.flip(3), torch.tensor([191, 0]) + flip * path, 7, True)
    assert torch.equal(mirrored.views, plain.views.flip(2))
    assert torch.allclose(mirrored.vectors, flip * plain.vectors, atol=1e-4)


@pytest.mark.parametrize("end", [[150.0, 60.0], [191.0, 0.0], [400.0, -90.0]])
@torch.no_grad()
def test_only_the_windows_change_even_where_the_path_leaves_the_picture(end):
    retoucher, path = Retoucher(GeneratorConfig()), path_between([5.0, 120.0], end)
    retoucher.up[2][2].bias[:12] = 1  # brightens all that it is given
    videos = torch.full((2, FRAMES, 128, 192, 3), 100, dtype=torch.uint8)
    retoucher.retouch(videos, torch.cat([path, path + 1000]), torch.zeros(2, 20, 512))
    changed, pixels = (videos != 100).any(dim=-1), PLACES[0, ..., :2].float()
    reach = (pixels - path[0, :, None, None] + torch.tensor(ANCHOR) - (SIDE - 1) / 2).abs().amax(dim=-1)
    expected = reach <= SIDE / 2
    expected[GRASPED + 1 :] |= expected[0].clone()
    expected[0] = False
    assert not changed[1].any()
    assert not changed[0, ~expected].any()
    assert changed[0, expected].float().mean() > 0.9


def test_the_text_only_baseline_gets_no_tracks_through_a_retoucher():
    assert GeneratorNetwork(GeneratorConfig(layers=1, retouches=True, tracks=False)).retoucher is None
