"""Records one demonstration to a bag, from the simulated kitchen, a camera driver, a webcam or a video file."""

from launch import Action, LaunchContext, LaunchDescription
from trajskill_bringup import graph, launching
from trajskill_core import names
from trajskill_perception.topics import CAPTURE_TOPIC


def recording(context: LaunchContext) -> list[Action]:
    given, engines = context.launch_configurations, ("mujoco", "gazebo")
    simulated, captured = given["source"] in engines, given["source"] not in (*engines, "camera")
    env = launching.environment(simulated, given["domain_id"])
    settings = given | {"seed": int(given["seed"]), "use_sim_time": simulated}
    settings |= {"engine": given["source"], "moves": int(given["moves"])}
    if simulated:
        settings["camera_info_topic"] = given["camera_info_topic"] or names.CAMERA_INFO
    if captured:
        settings |= {"colour_topic": CAPTURE_TOPIC, "camera_info_topic": ""}
    specs = [graph.RECORDER, *[graph.SIMULATOR] * simulated, *[graph.CAPTURE] * captured]
    options = ("demonstrator", "instruction") if simulated else ("duration", "countdown", "instruction")
    command = ["record", "--attach", *(f"--{name}={given[name]}" for name in options), "--", given["bag"]]
    return [*launching.nodes(specs, settings, env), launching.client(command, env, then_stop=True)]


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "bag": ("demo", "The bag's folder, which must not exist yet"),
        "source": (
            "mujoco",
            "mujoco or gazebo; camera, for a driver that is running; a webcam's number or device; or a video file",
        ),
        "seed": ("0", "Seed of the simulated scene"),
        "moves": ("1", "Of its task, up to 3"),
        "demonstrator": ("hand", "Who shows the simulated task: hand or sphere"),
        "duration": ("0", "Seconds to record from a camera; 0 records until Ctrl-C"),
        "countdown": ("3", "Seconds before recording from a camera starts"),
        "instruction": ("", "The task in words, kept in the bag"),
        "colour_topic": (names.COLOUR, "The camera's Image or CompressedImage topic"),
        "depth_topic": (names.DEPTH, "Its aligned depth, recorded if present"),
        "camera_info_topic": ("", "Its CameraInfo, recorded if present; empty is the colour topic's sibling"),
    }
    return launching.describe(arguments, recording)
