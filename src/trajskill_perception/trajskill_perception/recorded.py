"""The tracks that the recorder found while recording, kept in the bag's folder so that they are not sought twice."""

from contextlib import suppress
from pathlib import Path

from trajskill_core.errors import InputError
from trajskill_core.tracks import VERSIONS, Tracks, open_npz


def _bytes_of(bag: Path) -> int:
    return sum(file.stat().st_size for file in bag.glob("*.mcap"))


def keep_recorded(tracks: Tracks, bag: Path) -> None:
    """Once the bag is closed."""
    tracks.save(bag / "tracks.npz", bag_bytes=_bytes_of(bag))


def recorded_tracks(bag: Path) -> Tracks | None:
    """None unless the folder's tracks are the recorder's own, of this very bag."""
    with suppress(InputError), open_npz(bag / "tracks.npz", "tracks file", "record", VERSIONS) as file:
        return Tracks.of(file) if file["bag_bytes"] == _bytes_of(bag) else None
    return None
