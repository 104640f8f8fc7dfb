"""The overlay that the coordinator writes while later stages work."""

from contextlib import suppress

import numpy as np
import pytest

from trajskill_bringup.late_overlay import LateOverlay
from trajskill_core.errors import CancelledError, FaultError, TaskError
from trajskill_core.tracks import Tracks
from trajskill_perception.demos import Demo


@pytest.mark.parametrize(
    ("error", "written"), [(None, True), (TaskError, True), (CancelledError, False), (FaultError, False)]
)
def test_a_refusal_waits_for_the_overlay_but_a_cancel_or_a_fault_does_not(tmp_path, error, written):
    colour, depth = ([(at, image) for at in range(5)] for image in (np.zeros((48, 64, 3), np.uint8), np.ones((48, 64))))
    tracks = Tracks(np.ones((5, 1, 2)), np.ones((5, 1), bool), np.arange(5.0), np.zeros(1, int), (64, 48))
    with (
        suppress(TaskError, CancelledError),
        LateOverlay(Demo("", lambda: colour, None, lambda: depth), tracks, tmp_path),
    ):
        if error:
            raise error
    assert {path.name for path in tmp_path.iterdir()} == ({"overlay.mp4", "tracks.npz"} if written else set())
    assert not written or (Tracks.load(tmp_path / "tracks.npz").depth == 1).all()
