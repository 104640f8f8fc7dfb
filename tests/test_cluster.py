"""Ray, wherever it is installed, on a cluster of two workers inside a network namespace."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from trajskill_core.episodes import Dataset

CLUSTER = """
import subprocess, sys, pathlib, ray
ray.init(num_cpus=2, include_dashboard=False, object_store_memory=10**8, _node_ip_address="127.0.0.1")
options = ["--episodes", "5", "--seed", "900100", "--workers", "1", "--ray", ray.get_runtime_context().gcs_address]
subprocess.run([pathlib.Path(sys.executable).with_name("trajskill"), "dataset", sys.argv[1], *options], check=True)
"""


@pytest.mark.skipif(not (find_spec("ray") and shutil.which("ip")), reason="ray or iproute2 is not installed")
def test_a_cluster_makes_the_same_episodes_as_one_process(data, tmp_path):
    env = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "HOME": str(tmp_path / "home")}  # it keeps a token there
    (tmp_path / "home").mkdir()
    inside = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*inside, "true"]).returncode:
        pytest.skip("this user cannot make network namespaces")
    subprocess.run([*inside, sys.executable, "-c", CLUSTER, tmp_path / "data"], env=env, check=True, timeout=300)
    serial, spread = Dataset(data), Dataset(tmp_path / "data")
    for index in range(len(serial)):
        assert np.array_equal(serial.episode(index).action, spread.episode(index).action)
        assert np.array_equal(serial.colour(index, [9]), spread.colour(index, [9]))
