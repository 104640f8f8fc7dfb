"""franka_ros2 with our trajectory controller: all that the real-time machine runs."""

import atexit
import os
import tempfile
from pathlib import Path

from ament_index_python import PackageNotFoundError, get_package_share_directory
from launch.actions import GroupAction, IncludeLaunchDescription, SetEnvironmentVariable, UnsetEnvironmentVariable
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from trajskill_bringup import launching
from trajskill_core.cell import Cell
from trajskill_core.errors import InputError


def controllers_file(cell: Cell, fake: bool) -> str:
    text = Path(get_package_share_directory("trajskill_bringup"), "config/controllers.yaml").read_text()
    text = text.replace("fr3_arm_controller", cell.arm_controller).replace("fr3_joint", cell.joints[0][:-1])
    with tempfile.NamedTemporaryFile("w", prefix="trajskill-controllers-", suffix=".yaml", delete=False) as file:
        file.write(text.replace("[effort]", "[position]") if fake else text)
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return file.name


def driver(context: LaunchContext) -> list[Action]:
    given, cell = context.launch_configurations, launching.cell_of(context)
    fake = launching.is_set(context, "use_fake_hardware")
    if not (fake or given["robot_ip"]):
        raise InputError("Give the arm's address as robot_ip:=..., or use_fake_hardware:=true.")
    if cell.mode != "joint":
        raise InputError("franka_ros2 has no controller for streamed poses. Start the driver with yours, and join it.")
    try:
        bringup = Path(get_package_share_directory("franka_bringup"), "launch/franka.launch.py")
    except PackageNotFoundError as error:
        raise InputError("franka_bringup is not installed. Build franka_ros2 and source its workspace.") from error
    arguments = {
        "robot_type": cell.robot_type,
        "namespace": cell.namespace,
        "robot_ip": "none" if fake else given["robot_ip"],  # franka_bringup's own default is a real arm's address
        "load_gripper": "true",
        "use_fake_hardware": str(fake).lower(),
        "controllers_yaml": controllers_file(cell, fake),
    }
    env = launching.driver_environment(context, cell)
    actions = [
        *(UnsetEnvironmentVariable(name) for name in os.environ.keys() - env.keys()),
        *(SetEnvironmentVariable(name, value) for name, value in env.items() - os.environ.items()),
        IncludeLaunchDescription(str(bringup), launch_arguments=arguments.items()),
        Node(
            package="controller_manager",
            executable="spawner",
            namespace=cell.namespace,
            arguments=[cell.arm_controller],
        ),
    ]
    return [GroupAction(actions)]


def generate_launch_description() -> LaunchDescription:
    return launching.describe(launching.DRIVER_ARGUMENTS | launching.CELL_ARGUMENTS, driver)
