"""Sizes and habits of the policy. The defaults are the kitchen's."""

from collections.abc import Sequence
from dataclasses import dataclass

from trajskill_core.camera import MODEL_SIZE


@dataclass(frozen=True)
class PolicyConfig:
    picture: Sequence[int] = MODEL_SIZE  # (width, height) at which the camera's image is searched
    depth: bool = True  # the camera gives it
    intents: int = 1  # kinds of task that the reader tells apart
    still: Sequence[bool] = (False,)  # per landmark, whether it stays in place; the first is the object
    follows_path: bool = True  # the controller is given the tool's path in the video
    sees_video: bool = True  # False trains a baseline whose video is its first frame repeated
    shrink: int = 2  # of the reference image
    reader_width: int = 48
    crop: int = 40
    locator_width: int = 64
    locator_layers: int = 2
    controller_width: int = 192
    controller_layers: int = 2
    chunk: int = 4  # actions per step
    jitter: Sequence[float] = (0.001,)  # per landmark, the error in metres that the controller learns to bear

    @property
    def landmarks(self) -> int:
        return len(self.still)
