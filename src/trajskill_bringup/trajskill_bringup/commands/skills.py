"""`trajskill skill save` and `trajskill skill list`. Replaying one is among the robot's commands."""

from argparse import Namespace

from trajskill_bringup.commands.parsing import Commands
from trajskill_bringup.commands.recordings import add_extraction_options, extraction_options, show_moves
from trajskill_bringup.commands.terminal import bar
from trajskill_core.errors import InputError


def register(commands: Commands) -> None:
    sub = commands.add("skill save", save, "keep a demonstration under a name", "--topic --instruction")
    sub.add_argument("name")
    commands.share(sub, "demo")
    sub.add_argument("--replace", action="store_true", help="overwrite a skill of that name")
    add_extraction_options(sub)
    commands.add("skill list", show, "list the saved skills")


def save(args: Namespace) -> int:
    from trajskill_core.skills import skill_file
    from trajskill_perception.demos import open_demo
    from trajskill_perception.extraction import extract_tracks
    from trajskill_perception.overlay import save_overlay
    from trajskill_perception.stills import make_skill, require_depth

    if (path := skill_file(args.name)).exists() and not args.replace:
        raise InputError(f"There is already a skill {args.name!r}. Choose another name, or add --replace.")
    require_depth(demo := open_demo(args.demo, args.topic, args.fps))
    with bar("tracks") as progress:
        tracks = extract_tracks(demo, progress=progress, **extraction_options(args))
    make_skill(demo, tracks, args.instruction or "").save(path)
    save_overlay(demo, tracks, overlay := path.with_suffix(".mp4"))
    show_moves(tracks, overlay)
    return 0


def show(_args: Namespace) -> int:
    from trajskill_core.skills import Skill, library, skill_file, skill_names

    names = skill_names()
    for name in names:
        try:
            skill = Skill.load(skill_file(name))
            about = f"{skill.tracks.moves} step{'s' * (skill.tracks.moves > 1)}  {' '.join(skill.instruction.split())}"
        except InputError as error:
            about = str(error)
        print(f"{name:<{max(map(len, names))}}  {about}".rstrip())
    print(f"{len(names)} in {library()}")
    return 0
