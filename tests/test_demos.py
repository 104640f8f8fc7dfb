"""Reading demonstrations: videos, folders of images, bags and their encodings."""

import shutil
import sqlite3
import struct
from contextlib import closing
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from trajskill_bringup.cli import main
from trajskill_core.errors import InputError
from trajskill_core.files import write_video
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.images import decode

ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
MCAP, SQLITE, MODES = rosbag2.StoragePlugin.MCAP, rosbag2.StoragePlugin.SQLITE3, rosbag2.CompressionMode
TICK = 10**9 // 15


def header(store, nanoseconds):
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
    return store.types["std_msgs/msg/Header"](*[0] * (store is ROS1), stamp, "optical")


def image(store, nanoseconds, pixels, encoding="rgb8"):
    if encoding == "jpeg":
        data = cv2.imencode(".jpg", pixels[..., ::-1])[1].ravel()
        return store.types["sensor_msgs/msg/CompressedImage"](
            header(store, nanoseconds), "rgb8; jpeg compressed bgr8", data
        )
    layout = (*pixels.shape[:2], encoding, 0, pixels[0].nbytes, np.frombuffer(pixels.tobytes(), np.uint8))
    return store.types["sensor_msgs/msg/Image"](header(store, nanoseconds), *layout)


def write_bag(path, topics, storage=MCAP, mode=None, first=0):
    """`topics` maps each name to its messages, which arrive a tick apart."""
    store = ROS1 if path.suffix == ".bag" else ROS2
    writer = rosbag1.Writer(path) if store is ROS1 else rosbag2.Writer(path, version=9, storage_plugin=storage)
    if mode:
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, messages in topics.items():
            connection = writer.add_connection(topic, kind := messages[0].__msgtype__, typestore=store)
            for index, message in enumerate(messages, first):
                serialise = store.serialize_ros1 if store is ROS1 else store.serialize_cdr
                writer.write(connection, 10**18 + index * TICK, serialise(message, kind))
    return path


def camera(images, encoding="rgb8", store=ROS2, first=0, stamped=True):
    messages = [image(store, stamped * (10**12 + t * TICK), pixels, encoding) for t, pixels in enumerate(images, first)]
    return {"/cam/image_raw" + "/compressed" * (encoding == "jpeg"): messages}


def as_video(path, images, turns=0, pixel_format="yuv420p"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=15, options={"preset": "ultrafast", "crf": "14"})
        stream.height, stream.width = np.rot90(images[0], turns).shape[:2]
        stream.pix_fmt = pixel_format
        stream.set_display_rotation(-90 * turns)
        for pixels in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.rot90(pixels, turns).copy(), format="rgb24")))
        container.mux(stream.encode())
    return path


def as_folder(path, images):
    path.mkdir()
    (path / "._0.JPG").write_text("a Mac's resource fork")
    for index, pixels in enumerate(images):
        cv2.imwrite(str(path / f"frame{index}.JPG"), pixels[..., ::-1])
    return path


def as_split_bag(path, images):
    path.mkdir()
    for number, first in enumerate(range(0, len(images), 7)):  # more than ten parts
        part = write_bag(
            path.with_name(f"x_{number}"), camera(images[first : first + 7], "jpeg", first=first), first=first
        )
        shutil.move(next(part.glob("*.mcap")), path)
    return path


def cut_short(bag, lost=3000):
    """As a crash leaves it."""
    (bag / "metadata.yaml").unlink()
    (file,) = bag.iterdir()
    file.write_bytes(file.read_bytes()[:-lost])
    return bag


FORMS = {
    "mp4": lambda path, images: as_video(path.with_suffix(".mp4"), images),
    "rotated 10-bit mp4": lambda path, images: as_video(path.with_suffix(".MOV"), images, 1, "yuv420p10le"),
    "folder": as_folder,
    "mcap": lambda path, images: write_bag(path, camera(images), mode=MODES.STORAGE),
    "inner file, unstamped": lambda path, images: next(write_bag(path, camera(images, stamped=False)).glob("*.mcap")),
    "sqlite": lambda path, images: write_bag(path, camera(images, "jpeg"), SQLITE),
    "zstd file": lambda path, images: write_bag(path, camera(images, "jpeg"), SQLITE, MODES.FILE),
    "zstd messages": lambda path, images: write_bag(path, camera(images, "jpeg"), MCAP, MODES.MESSAGE),
    "split": as_split_bag,
    "crashed mcap": lambda path, images: cut_short(write_bag(path, camera(images)), 700_000),
    "crashed sqlite": lambda path, images: cut_short(write_bag(path, camera(images), SQLITE), 700_000),
    "ros 1": lambda path, images: write_bag(path.with_suffix(".bag"), camera(images, "jpeg", ROS1)),
}


@pytest.fixture(scope="module")
def images(filmed):
    return [pixels for _, pixels in filmed[0].frames()]


@pytest.fixture(scope="module")
def expected(filmed):
    return extract_tracks(filmed[0])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_demonstration_gives_the_same_move(images, expected, tmp_path, form):
    source = FORMS[form](tmp_path / "demo", images)
    tracks = extract_tracks(open_demo(source.rename(tmp_path / f"é #1?{source.suffix}"), fps=15))
    rows = len(tracks.time)
    assert (tracks.moves, tracks.size) == (1, expected.size)
    assert len(images) - rows <= 4 * form.startswith("crashed")
    assert tracks.time == pytest.approx(expected.time[:rows], abs=1e-3)
    assert np.median(np.linalg.norm(tracks.path() - expected.path()[:rows], axis=1)) < 7
    assert [*tracks.grasp, *tracks.release] == pytest.approx([*expected.grasp, *expected.release], abs=0.3)


def test_a_crashed_database_is_read_with_its_write_ahead_log(images, tmp_path):
    (file,) = write_bag(tmp_path / "bag", camera(images[:5], "jpeg"), SQLITE).glob("*.db3")
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp, data FROM messages"
        )
        database.commit()
        shutil.copytree(tmp_path / "bag", tmp_path / "crashed")
    assert len(list(open_demo(tmp_path / "crashed").frames())) == 10


def test_depth_and_intrinsics_reach_the_tracks(images, tmp_path):
    region = ROS2.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    lens = (np.zeros(5), np.array([500.0, 0, 288, 0, 510, 192, 0, 0, 1]), np.eye(3).ravel(), np.zeros(12))
    info = ROS2.types["sensor_msgs/msg/CameraInfo"](header(ROS2, 0), 384, 576, "plumb_bob", *lens, 0, 0, region)
    ramp = np.tile(np.arange(0, 576, 4, dtype=np.uint16), (96, 1))
    depths = [image(ROS2, 10**12 + t * TICK, ramp + 500 + 10 * t, "16UC1") for t in range(len(images))]
    topics = camera(images, "jpeg") | {"/cam/camera_info": [info], "/cam/aligned": depths}
    tracks = extract_tracks(open_demo(write_bag(tmp_path / "bag", topics)))
    truth = (tracks.xy[..., 0] + 500 + 150 * tracks.time[:, None]) / 1000 * tracks.visible
    assert tracks.depth == pytest.approx(truth, abs=0.005)
    assert tracks.intrinsics.tolist() == [500, 510, 288, 192]


def test_topics_are_chosen_or_listed(images, tmp_path):
    twins = camera(images[:2]) | camera(images[:3], "jpeg")
    assert len(list(open_demo(write_bag(tmp_path / "twins", twins)).frames())) == 2
    bag = write_bag(tmp_path / "two", twins | {"/wrist": camera(images[:4])["/cam/image_raw"]})
    with pytest.raises(InputError, match=r"several image topics.*/cam/image_raw, /cam/image_raw/compressed, /wrist"):
        open_demo(bag)
    with pytest.raises(InputError, match=r"no image topic /head.*/wrist"):
        open_demo(bag, "/head")
    assert len(list(open_demo(bag, "wrist").frames())) == 4


COLOUR = np.tile(np.array([200, 90, 30], np.uint8), (8, 8, 1))


@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("rgb8", COLOUR),
        ("bgr8", COLOUR[..., ::-1]),
        ("8UC3", COLOUR[..., ::-1]),
        ("bgra8", cv2.cvtColor(COLOUR, cv2.COLOR_RGB2BGRA)),
        ("rgb16", COLOUR.astype(np.uint16) * 257),
        ("yuv422", cv2.cvtColor(COLOUR, cv2.COLOR_RGB2YUV_UYVY)),
        ("yuv422_yuy2", cv2.cvtColor(COLOUR, cv2.COLOR_RGB2YUV_YUY2)),
        ("bayer_rggb8", np.tile(np.array([[200, 90], [90, 30]], np.uint8), (4, 4))),
    ],
)
def test_raw_encodings_with_padded_rows(encoding, pixels):
    rows = np.pad(np.frombuffer(pixels.tobytes(), np.uint8).reshape(8, -1), [(0, 0), (0, 6)])
    message = SimpleNamespace(encoding=encoding, height=8, width=8, is_bigendian=0, data=rows.ravel())
    assert decode(message) == pytest.approx(COLOUR.astype(int), abs=2)


def test_compressed_depth():
    def packed(format_, payload):
        return SimpleNamespace(format=format_, data=struct.pack("<iff", 0, 1000, -100) + bytes(payload))

    png = cv2.imencode(".png", np.array([[0, 400, 900]], np.uint16))[1]
    assert decode(packed("16UC1; compressedDepth", png))[0] == pytest.approx([0, 0.4, 0.9])
    assert decode(packed("32FC1; compressedDepth png", png))[0] == pytest.approx([0, 2, 1])
    # One zero, two values, the steps +100 (200 is 0o310) and -1; then one zero and no value.
    rvl = struct.pack("<III", 2, 2, 0x1289_3110)
    assert decode(packed("16UC1; compressedDepth rvl", rvl)).ravel() == pytest.approx([0, 0.1, 0.099, 0])
    with pytest.raises(InputError, match="h264"):
        decode(SimpleNamespace(format="h264", data=bytes(99)))


def test_frames_of_changing_size_are_refused(tmp_path, capsys):
    as_folder(tmp_path / "frames", [np.zeros((64, side, 3), np.uint8) for side in (64, 64, 96)])
    assert main(["extract", str(tmp_path / "frames"), "--out", str(tmp_path)]) == 2
    assert "change size" in capsys.readouterr().err


def test_time_stamps_as_names_sort_as_numbers(tmp_path):
    for shade, name in enumerate(["9.9", "10.05", "10.1", "10.25"]):
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.full((4, 4), shade, np.uint8))
    assert [pixels[0, 0, 0] for _, pixels in open_demo(tmp_path).frames()] == [0, 1, 2, 3]


def test_a_clips_length_is_known_before_it_is_read(tmp_path):
    write_video(tmp_path / "long.mp4", np.zeros((130, 32, 32, 3), np.uint8), 1)
    assert open_demo(tmp_path / "long.mp4").seconds == pytest.approx(130)


@pytest.mark.parametrize(
    ("name", "topic", "count", "size"),
    [
        ("awkward/rotated_90_hevc_10bit_edit_list.mp4", "", 77, (1080, 1920)),
        ("awkward/variable_frame_rate.mp4", "", 7, (1280, 720)),
        ("awkward/odd_dimensions_vp9.webm", "", 30, (161, 121)),
        ("awkward/human_oven_120px_8fps.mp4", "", 146, (120, 120)),
        ("bags/ros1_compressed_depth.bag", "", 1, (424, 240)),
        ("bags/ros1_compressed_image_and_camera_info.bag", "", 1, (1280, 960)),
        ("bags/ros1_compressed_images.bag", "/spot/camera/hand_mono/image/compressed", 1, (224, 171)),
        ("bags/ros1_raw_images.bag", "/spot/camera/hand_color/image", 1, (640, 480)),
        ("bags/ros2_sqlite3_tiny_images", "", 3, (2, 2)),
    ],
)
def test_real_files_give_their_frames(real_clips, name, topic, count, size):
    frames = [(seconds, pixels.shape) for seconds, pixels in open_demo(real_clips.parent / name, topic).frames()]
    assert [shape for _, shape in frames] == [(size[1], size[0], 3)] * count
    assert (np.diff([seconds for seconds, _ in frames]) > 0).all()


def test_real_bags_without_images_say_so(real_clips):
    for bag in [*real_clips.parent.glob("bags/*no_images*"), real_clips.parent / "bags/ros2_sqlite3_empty"]:
        with pytest.raises(InputError, match="no image topic"):
            open_demo(bag)
