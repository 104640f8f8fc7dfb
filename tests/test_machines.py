"""What crosses the network, seen between network namespaces."""

import subprocess
import sys
from pathlib import Path

import pytest

APART = ["unshare", "--user", "--map-root-user", "--net"]


@pytest.mark.parametrize("scenario", ["isolation", "two_machines cartesian"])
def test_between_namespaces(scenario):
    if subprocess.run([*APART, "ip", "link", "add", "near", "type", "veth", "peer", "name", "far"]).returncode:
        pytest.skip("this user cannot make network namespaces")
    script = Path(__file__).with_name("machines.py")
    subprocess.run([*APART, sys.executable, script, *scenario.split()], check=True, timeout=600)
