"""What we put on the wire is what other ROS software expects."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ament_index_python import get_package_share_directory
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image

from trajskill_core.ros.messages import colour_image, depth_image, image_message

HASHES = {
    "franka_msgs/action/Grasp": "8e8a4bb9d96564ae56fb2d47e932c65656316f5c10365958a26df3517a06bb92",
    "franka_msgs/action/Move": "ff1f93537cae0ce92792433e368199606771ad62bb819d78078bfe37144d3ef1",
    "franka_msgs/action/Homing": "2156a4bd902561e59e6081ba94428daf9a453f960596f8b7ca12e8281e0caeeb",
    "franka_msgs/action/ErrorRecovery": "6c5dbf0517672f7127a92796e6a162d096e286c26f88c96177cb4c5448dfc5f5",
    "franka_msgs/msg/GraspEpsilon": "387fda91ae7324c144958fa617e7d5dc21f99d6b054b141b073ead3d082f46d3",
    "franka_msgs/msg/FrankaRobotState": "fd225b337bab54d06047858c866442b98e3a882a4717cefc6ddd783fcbf17332",
    "franka_msgs/msg/Errors": "eaf7a9752f64efac239306101020545cebebff8b5130875d95bf0ed4d8bb774d",
    "franka_msgs/msg/Elbow": "f54141b92a05447bfa2f993ac28c289b477358a3d543ad099e1a34c10d70d9bb",
    "franka_msgs/msg/CollisionIndicators": "17d02113f0e8ec3768433baafd4f27fe5eaacf95d6c21f591bf3473e541e0840",
    "control_msgs/action/FollowJointTrajectory": "738ebcb7a2d7cfa42f9f1001cc99ce3a4383d1cfe508015d9be8485e4b1c66f6",
    "control_msgs/msg/JointTolerance": "c254f9cece0f3b733017b6990fd46d1326e25242d6b8844398c97d9a88e7d648",
    "control_msgs/msg/JointComponentTolerance": "739ea7566931944d33830fa10f1bf5e7a7fbdc3172bce7a7eaac642bd6e3ffa4",
    "control_msgs/msg/JointTrajectoryControllerState": (
        "51d8dd89cc624cbe9daaeeb4d80d6de9b86168ffdc3be41fefc0953e3c26e480"
    ),
    "tf2_msgs/msg/TFMessage": "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    "controller_manager_msgs/srv/SwitchController": "d4ad10aa5da7808bc522d55d4123d8ef79de73d049d165639d7663ac37cc9895",
    "controller_manager_msgs/srv/SetHardwareComponentState": (
        "940b15846ed3e1fb561ab45edf77a992b811fd59c574f45d5205a84a0deb2f65"
    ),
}
COLOUR = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)
DEPTH = np.random.default_rng(0).integers(4000, size=(6, 10), dtype=np.uint16)


def test_every_outside_type_that_we_define_has_its_hash_here():
    root = Path(__file__).parents[1] / "ros2_ws/src"
    ours = {str(file.relative_to(root).with_suffix("")) for file in root.glob("*_msgs/*/*")}
    assert ours == set(HASHES)


@pytest.mark.parametrize("name", HASHES)
def test_outside_types_are_wire_compatible(name):
    package, _, rest = name.partition("/")
    described = json.loads(Path(get_package_share_directory(package), f"{rest}.json").read_text())
    assert {"type_name": name, "hash_string": f"RIHS01_{HASHES[name]}"} in described["type_hashes"]


def test_images_survive_a_round_trip():
    assert (colour_image(image_message(COLOUR)) == COLOUR).all()
    assert (depth_image(image_message(DEPTH)) == DEPTH).all()


def test_images_agree_with_cv_bridge():
    """In a process of its own, on the system's Python: Jazzy's cv_bridge is built against NumPy 1."""
    python = ["/usr/bin/python3", "-c"]
    if not Path("/opt/ros/jazzy/share/cv_bridge").exists():
        pytest.skip("Jazzy's cv_bridge is not installed")
    bridge = """
import sys
from cv_bridge import CvBridge
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
bridge, encoding = CvBridge(), sys.argv[1]
pixels = bridge.imgmsg_to_cv2(deserialize_message(sys.stdin.buffer.read(), Image), encoding)
sys.stdout.buffer.write(serialize_message(bridge.cv2_to_imgmsg(pixels, encoding)))
"""
    colours = [(COLOUR, encoding, colour_image) for encoding in ("rgb8", "bgr8", "rgba8", "bgra8")]
    for pixels, encoding, read in [*colours, (DEPTH, "16UC1", depth_image)]:
        answer = subprocess.check_output([*python, bridge, encoding], input=serialize_message(image_message(pixels)))
        assert (read(deserialize_message(answer, Image)) == pixels).all()
