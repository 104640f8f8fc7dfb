"""The topics that recording adds, and the conventions that camera topics follow."""

CAPTURE_TOPIC = "capture/image_raw"  # not the robot's camera's name: a played file must never be taken for its view
INSTRUCTION_TOPIC = "/instruction"
OVERLAY_TOPIC = "tracks_overlay"


def info_topic(image_topic: str) -> str:
    """image_transport's convention: CameraInfo is the raw topic's sibling."""
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}camera_info"


def only_camera(topics: list[str]) -> str | None:
    """The one topic among them, if there is one. A raw topic and its compressed twin are one."""
    distinct = [topic for topic in topics if topic.removesuffix("/compressed") not in set(topics) - {topic}]
    return distinct[0] if len(distinct) == 1 else None
