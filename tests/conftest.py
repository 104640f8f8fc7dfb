import signal
from pathlib import Path

import pytest
from hypothesis import settings

from trajskill_bringup.datasets import make_dataset
from trajskill_eval.trials import Protocol, Trial
from trajskill_sim.kitchen import Kitchen

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and its children would too


@pytest.fixture(scope="session")
def real_clips():
    folder = Path(__file__).resolve().parents[2] / "shared/data/human"
    if not folder.exists():
        pytest.skip("the real clips are not beside this clone")
    return folder


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A dataset of three kitchen episodes."""
    make_dataset(root := tmp_path_factory.mktemp("data"), 3, first_seed=900_100)
    return root


@pytest.fixture(scope="session")
def filmed():
    """A simulated hand demonstration, and the trial behind it."""
    trial = Trial.draw(900_000, Protocol())
    with Kitchen(trial.scene) as kitchen:
        return trial.film(kitchen), trial
