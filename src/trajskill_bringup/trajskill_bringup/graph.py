"""The node graph, declared once for the launch files and for the starter."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trajskill_core.errors import InputError


@dataclass(frozen=True)
class NodeSpec:
    name: str  # also its executable
    module: str
    parameters: tuple[str, ...] = ()  # the settings that it takes

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]


SIMULATOR = NodeSpec("simulator", "trajskill_sim.node", ("seed",))
RECORDER = NodeSpec(
    "recorder",
    "trajskill_perception.recorder_node",
    ("use_sim_time", "colour_topic", "depth_topic", "camera_info_topic"),
)
KITCHEN = (
    SIMULATOR,
    RECORDER,
    NodeSpec("flow", "trajskill_perception.flow_node"),
    NodeSpec("generator", "trajskill_generator.node", ("checkpoint",)),
    NodeSpec("policy", "trajskill_policy.node", ("checkpoint", "use_sim_time")),
    NodeSpec("coordinator", "trajskill_bringup.coordinator"),
)
SIMULATION_DOMAINS = range(77, 100)


def check_robot(robot: str) -> None:
    if robot != "mujoco":
        raise InputError(f"The robot {robot!r} is not supported in this release. Use mujoco.")


def isolated(environment: Mapping[str, str], domain: int) -> dict[str, str]:
    """An environment that keeps a simulation on this host, in its own domain: it shares a real arm's topic names."""
    reaching_out = (
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "ROS_LOCALHOST_ONLY",
        "CYCLONEDDS_URI",
        "FASTDDS_DEFAULT_PROFILES_FILE",
    )
    return {name: value for name, value in environment.items() if name not in reaching_out} | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_DOMAIN_ID": str(domain),
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(Path(__file__).with_name("fastdds.xml")),
    }
