"""The launch files under `ros2 launch`, wherever it is installed."""

import os
import shutil
import signal
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 launch is not installed")
LAUNCH, DOMAIN = ["ros2", "launch", "trajskill_bringup"], "domain_id:=99"


def output_until(line_start, *arguments, cwd):
    """Launch, read until the client says this or exits, and interrupt."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    env, said = os.environ | {"PYTHONUNBUFFERED": "1"}, ""
    with subprocess.Popen(
        ["timeout", "-sINT", "-k30", "400", *LAUNCH, *arguments], cwd=cwd, env=env, **options
    ) as launch:
        for line in launch.stdout:
            said += line
            if line_start in line or "process has died" in line:
                os.killpg(launch.pid, signal.SIGINT)
                return said + launch.stdout.read()
    return said


def test_a_recorded_demonstration_is_performed(tmp_path):
    scene = ["seed:=900300", DOMAIN]
    subprocess.run([*LAUNCH, "record_demo.launch.py", "bag:=demo", *scene], cwd=tmp_path, check=True, timeout=400)
    said = output_until("Report:", "kitchen.launch.py", "demo:=demo", "namespace:=left", *scene, cwd=tmp_path)
    assert "Success" in said, said


def test_the_driver_has_no_default_address():
    refused = subprocess.run([*LAUNCH, "driver.launch.py"], capture_output=True, text=True, timeout=120)
    assert refused.returncode
    assert "Give the arm's address" in refused.stdout + refused.stderr
