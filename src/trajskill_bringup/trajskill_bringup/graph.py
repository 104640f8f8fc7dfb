"""The node graph, declared once for the launch files and for the starter."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trajskill_core.cell import NAMING, NODE_SETTINGS, Cell
from trajskill_core.errors import InputError


@dataclass(frozen=True)
class NodeSpec:
    name: str  # also its executable
    module: str
    parameters: tuple[str, ...] = ()  # the settings that it takes

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]


SIMULATOR = NodeSpec(
    "simulator",
    "trajskill_sim.node",
    ("engine", "seed", "moves", "new_layout", "wall_clock", "board", "small_images", *NAMING),
)
RECORDER = NodeSpec(
    "recorder",
    "trajskill_perception.recorder_node",
    ("use_sim_time", "colour_topic", "depth_topic", "camera_info_topic", "warm_tracker"),
)
FLOW = NodeSpec("flow", "trajskill_perception.flow_node", ("use_sim_time", "colour_topic", "flow", "raft_weights"))
CAPTURE = NodeSpec("capture", "trajskill_perception.capture_node", ("source", "colour_topic", "camera_info_topic"))
GENERATOR = NodeSpec("generator", "trajskill_generator.node", ("checkpoint", "colour_topic"))
POLICY = NodeSpec("policy", "trajskill_policy.node", ("checkpoint", "use_sim_time", "simulated", *NODE_SETTINGS))
COORDINATOR = NodeSpec("coordinator", "trajskill_bringup.coordinator", ("client_timeout",))
STAND_IN_GRIPPER = NodeSpec("stand_in_gripper", "trajskill_sim.stand_in", ("robot_type", "gripper"))
STACK = (RECORDER, FLOW, GENERATOR, POLICY, COORDINATOR)
KITCHEN = (SIMULATOR, *STACK)

SIMULATION_DOMAINS = range(77, 100)
SIMULATED_CELL = {"speed": 1.0, "state_timeout": 1.5, "camera_timeout": 2.0, "client_timeout": 4.0}
"""A simulator shares its processor and stalls, and its arm stalls with it, so its deadlines are lax."""
SIMULATED: dict[str, object] = {"use_sim_time": True, "simulated": True, "warm_tracker": False, **SIMULATED_CELL}
"""The settings of a simulation's nodes."""


def check_robot(robot: str) -> None:
    if robot == "franka":
        raise InputError("A real arm is started by `ros2 launch trajskill_bringup kitchen.launch.py robot:=franka`.")
    if robot not in ("mujoco", "gazebo"):
        raise InputError(f"There is no robot {robot!r}. Use mujoco, gazebo or franka.")


def with_peers(environment: Mapping[str, str], cell: Cell) -> dict[str, str]:
    """An environment that finds this host and the cell's peers only, and so keeps discovery off the arm's link."""
    explicit = {"ROS_STATIC_PEERS": cell.peers, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    return {**environment, **(explicit if cell.peers else {})}


def beside_a_real_arm(environment: Mapping[str, str], cell: Cell) -> dict[str, str]:
    if (domain := environment.get("ROS_DOMAIN_ID", "").strip()).isdecimal() and int(domain) in SIMULATION_DOMAINS:
        raise InputError(f"ROS_DOMAIN_ID is {domain}, and 77 to 99 are the simulations'. Give a real arm another.")
    return with_peers(environment, cell)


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
