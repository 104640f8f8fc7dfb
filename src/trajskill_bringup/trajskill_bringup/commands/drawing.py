"""`trajskill draw`: the robot's video along a path given as points."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from trajskill_bringup.commands.parsing import Commands
from trajskill_core.errors import InputError

if TYPE_CHECKING:
    from trajskill_core.arrays import Array

_PATH, _NOW = (255, 40, 160), (0, 255, 220)


def register(commands: Commands) -> None:
    summary = "generate the robot's video along a path that you draw"
    sub = commands.add("draw", draw, summary, "--seed --instruction --checkpoint --out")
    sub.add_argument("points", nargs="*", metavar="X,Y", help="pixels, from the object on; none saves the picture only")
    sub.add_argument("--path", type=Path, metavar="FILE", help="the points as a table of x and y, or as JSON")
    sub.add_argument("--image", type=Path, help="the first frame (default: the simulated kitchen of --seed)")
    sub.add_argument("--curved", action="store_true", help="join the points by a smooth curve, not by straight lines")


def _picture(args: Namespace) -> "Array":
    import cv2

    if args.image:
        image = cv2.imread(str(args.image), cv2.IMREAD_COLOR_RGB) if args.image.is_file() else None
        if image is None:
            raise InputError(f"{args.image} is missing or not an image. Give a picture from the robot's camera.")
        return image
    from trajskill_sim.kitchen import Kitchen
    from trajskill_sim.scene import draw_scene

    with Kitchen(draw_scene(args.seed)) as kitchen:
        return kitchen.render().colour


def draw(args: Namespace) -> int:
    import cv2

    from trajskill_core.camera import MODEL_SIZE
    from trajskill_core.checkpoint import SHIPPED
    from trajskill_core.files import write_png, write_video
    from trajskill_core.timeline import VIEWING_FPS, to_video_time
    from trajskill_eval.report import run_folder
    from trajskill_generator.drawing import drawn_tracks, parse_points
    from trajskill_generator.path_files import read_points

    if args.path and args.points:
        raise InputError("The points are given twice. Give them on the command line or with --path.")
    points = read_points(args.path) if args.path else parse_points(" ".join(args.points)) if args.points else None
    first = _picture(args)
    size = (first.shape[1], first.shape[0])
    if abs(size[0] / size[1] - MODEL_SIZE[0] / MODEL_SIZE[1]) > 0.01:
        raise InputError(f"{args.image} is {size[0]} × {size[1]}, but the generator's pictures are 3 : 2. Crop it.")
    tracks = None if points is None else drawn_tracks(points, size, args.curved)
    folder = run_folder(args.out)
    write_png(folder / "scene.png", first)
    if tracks is None:
        print(f"Choose pixels in {folder / 'scene.png'}, starting on the object, and give them as X,Y X,Y ...")
        return 0
    from trajskill_generator.model import VideoGenerator

    video = VideoGenerator(args.checkpoint or SHIPPED).generate(first, args.instruction or "", tracks, args.seed)
    line, shown = tracks.path().round().astype("int32"), [cv2.resize(frame, size) for frame in video]
    for frame, (point,) in zip(shown, to_video_time(tracks.xy).round().astype(int).tolist(), strict=True):
        cv2.polylines(frame, [line], False, _PATH, 1, cv2.LINE_AA)
        cv2.circle(frame, point, 3, _NOW, -1, cv2.LINE_AA)
    write_video(folder / "generated.mp4", video, VIEWING_FPS, crf=12)
    write_video(folder / "drawn.mp4", shown, VIEWING_FPS)
    print(f"The video with your path on it: {folder / 'drawn.mp4'}")
    return 0
