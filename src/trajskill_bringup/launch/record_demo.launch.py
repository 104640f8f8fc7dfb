"""Records one demonstration to a bag, from the simulated kitchen or from a running camera driver."""

from launch import Action, LaunchContext, LaunchDescription
from trajskill_bringup import graph, launching
from trajskill_core import names


def recording(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    if given["source"] not in ("mujoco", "camera"):
        raise ValueError(f"source is mujoco or camera, not {given['source']!r}")
    simulated = given["source"] == "mujoco"
    env = launching.environment(simulated, given["domain_id"])
    settings = given | {"seed": int(given["seed"]), "use_sim_time": simulated}
    nodes = launching.nodes([graph.SIMULATOR, graph.RECORDER] if simulated else [graph.RECORDER], settings, env)
    until = f"--demonstrator={given['demonstrator']}" if simulated else f"--duration={given['duration']}"
    return [*nodes, launching.client(["record", until, "--", given["bag"]], env, then_stop=True)]


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "bag": ("demo", "The bag's folder, which must not exist yet"),
        "source": ("mujoco", "mujoco, or camera for a driver that is already running"),
        "seed": ("0", "Seed of the simulated scene"),
        "demonstrator": ("hand", "Who shows the simulated task: hand or sphere"),
        "duration": ("0", "Seconds to record from a camera; 0 records until Ctrl-C"),
        "colour_topic": (names.COLOUR, "The camera's Image topic"),
        "depth_topic": (names.DEPTH, "Its aligned depth, recorded if present"),
        "camera_info_topic": (names.CAMERA_INFO, "Its CameraInfo, recorded if present"),
    }
    return launching.describe(arguments, recording)
