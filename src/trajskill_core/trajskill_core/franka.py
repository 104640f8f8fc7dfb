"""Franka kinematics and limits. A tool pose is (x, y, z, yaw) of the downward-pointing TCP in the base frame."""

from dataclasses import dataclass

import numpy as np

from trajskill_core.arrays import Array

ROBOT = "fr3"
JOINT_NAMES = [f"{ROBOT}_joint{index}" for index in range(1, 8)]
FINGER_NAMES = [f"{ROBOT}_finger_joint{index}" for index in (1, 2)]
BASE_FRAME = f"{ROBOT}_link0"

# Modified (Craig) Denavit-Hartenberg parameters.
DH_A = np.array([0, 0, 0, 0.0825, -0.0825, 0, 0.088])
DH_D = np.array([0.333, 0, 0.316, 0, 0.384, 0, 0])
DH_ALPHA = np.array([0, -1, 1, 1, -1, 1, 1]) * np.pi / 2
FLANGE_OFFSET = 0.107
HAND_YAW = -np.pi / 4
TCP_OFFSET = 0.1034
FINGER_OFFSET = 0.0584
MAX_WIDTH = 0.08

HOME = np.array([0, -1, 0, -3, 0, 2, 1]) * np.pi / 4
POSITION_MIN = np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159])
POSITION_MAX = np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159])
TORQUE_MAX = np.array([87, 87, 87, 87, 12, 12, 12])

SAFE_VELOCITY = np.array([2, 1, 1.5, 1.25, 3, 1.5, 3])
"""Franka's suggested fixed speed limits, which we aim below."""
END_MARGIN = 0.12
"""How far targets keep from a joint's ends, where the FR3's speed limit falls to zero."""


@dataclass(frozen=True, eq=False)
class Model:
    """What an arm's own safety system enforces, per joint."""

    low: Array
    high: Array
    velocity: Array
    acceleration: Array
    jerk: Array
    envelopes: tuple[Array, ...] = ()  # each has the rows low, high, k and c: speed <= sqrt(k * gap) - c

    def speed_limit(self, position: Array, velocity: Array) -> Array:
        """The speed allowed at `position` (..., 7), in the direction of `velocity`."""
        limit = self.velocity
        for low, high, k, c in self.envelopes:
            gap = np.where(velocity > 0, high - position, position - low)
            limit = np.clip(np.sqrt(k * np.maximum(gap, 0)) - c, 0, limit)
        return limit


_K = [12, 5.17, 7, 8, 34, 11, 34]
_LIBFRANKA_ENVELOPE = [
    [-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196],
    [2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196],
    _K,
    [0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35],
]
_URDF_ENVELOPE = [  # from system 5.9.0; which of the two an arm enforces is not known, so both are kept
    [-2.9007, -1.8361, -2.9007, -3.077, -2.8763, 0.4398, -3.0508],
    [2.9007, 1.8361, 2.9007, -0.1169, 2.8763, 4.6216, 3.0508],
    _K,
    [0.652, 0.25, 0.201, 0.354, 0.574, 0.488, 0.459],
]
FR3 = Model(
    POSITION_MIN,
    POSITION_MAX,
    np.array([2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26]),
    np.full(7, 10.0),
    np.full(7, 5000.0),
    (np.array(_LIBFRANKA_ENVELOPE), np.array(_URDF_ENVELOPE)),
)
PANDA = Model(
    np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973]),
    np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973]),
    np.array([2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61]),
    np.array([15, 7.5, 10, 12.5, 15, 20, 20]),
    np.array([7500, 3750, 5000, 6250, 7500, 10000, 10000]),
)
MODELS = {"fr3": FR3, "fr3v2": FR3, "fer": PANDA, "panda": PANDA}
"""By the driver's `robot_type`."""

# Yaws that keep joint 7 in range all over the counter. Wider than a half turn, so that
# the choice between a grasp's two equivalent yaws does not flicker.
YAW_RANGE = (np.radians(-55), np.radians(145))


def _transform(translation: tuple[float, float, float], roll: float = 0, yaw: float = 0) -> Array:
    cr, sr, cy, sy = np.cos(roll), np.sin(roll), np.cos(yaw), np.sin(yaw)
    matrix = np.eye(4)
    matrix[:3, :3] = [[cy, -sy, 0], [cr * sy, cr * cy, -sr], [sr * sy, sr * cy, cr]]
    matrix[:3, 3] = translation
    return matrix


PARENT_FROM_JOINT = np.stack(
    [
        _transform((a, -np.sin(alpha) * d, np.cos(alpha) * d), roll=alpha)
        for a, d, alpha in zip(DH_A, DH_D, DH_ALPHA, strict=True)
    ]
)
_LINK7_FROM_TCP = _transform((0, 0, FLANGE_OFFSET + TCP_OFFSET), yaw=HAND_YAW)


def forward(joints: Array) -> Array:
    """Base-from-link transforms (..., 8, 4, 4) of links 1 to 7 and the TCP."""
    turn = np.zeros((*joints.shape, 4, 4))
    turn[..., 0, 0] = turn[..., 1, 1] = np.cos(joints)
    turn[..., 1, 0] = np.sin(joints)
    turn[..., 0, 1] = -turn[..., 1, 0]
    turn[..., 2, 2] = turn[..., 3, 3] = 1
    local = PARENT_FROM_JOINT @ turn
    frames = np.empty((*joints.shape[:-1], 8, 4, 4))
    frames[..., 0, :, :] = local[..., 0, :, :]
    for link in range(1, 7):
        frames[..., link, :, :] = frames[..., link - 1, :, :] @ local[..., link, :, :]
    frames[..., 7, :, :] = frames[..., 6, :, :] @ _LINK7_FROM_TCP
    return frames


def tool_pose(joints: Array) -> Array:
    """Tool pose (..., 4), with yaw continuous over `YAW_RANGE`."""
    tcp = forward(joints)[..., 7, :, :]
    low = np.mean(YAW_RANGE) - np.pi
    yaw = (np.arctan2(tcp[..., 1, 0], tcp[..., 0, 0]) - low) % (2 * np.pi) + low
    return np.concatenate([tcp[..., :3, 3], yaw[..., None]], axis=-1)


def inverse(poses: Array, seed: Array, iterations: int = 3, model: Model = FR3) -> Array:
    """Joints (N, 7) for tool poses (N, 4), by damped least squares from `seed`, drawn towards `HOME`."""
    cos, sin, zero = np.cos(poses[:, 3]), np.sin(poses[:, 3]), np.zeros(len(poses))
    down = np.stack([cos, sin, zero, sin, -cos, zero, zero, zero, zero - 1], axis=-1).reshape(-1, 3, 3)
    return reach(poses[:, :3], down, seed, iterations, model)


def reach(positions: Array, rotations: Array, seed: Array, iterations: int = 3, model: Model = FR3) -> Array:
    """`inverse` for TCP positions (N, 3) with any rotations (N, 3, 3)."""
    joints = np.tile(seed, (len(positions), 1))
    for _ in range(iterations):
        frames = forward(joints)
        tcp, axes = frames[:, 7], frames[:, :7, :3, 2]
        twist = rotations @ tcp[:, :3, :3].swapaxes(1, 2)
        turn = 0.5 * (twist - twist.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]]
        error = np.concatenate([positions - tcp[:, :3, 3], turn], axis=1)[..., None]
        linear = np.cross(axes, tcp[:, None, :3, 3] - frames[:, :7, :3, 3])
        transposed = np.concatenate([linear, axes], axis=2)
        jacobian = transposed.swapaxes(1, 2)
        posture = (0.1 * (HOME - joints) * [0, 0, 1, 0, 1, 0, 0])[..., None]
        solved = np.linalg.solve(jacobian @ transposed + 1e-4 * np.eye(6), error - jacobian @ posture)
        step = (posture + transposed @ solved)[..., 0]
        joints = np.clip(joints + np.clip(step, -0.7, 0.7), model.low + END_MARGIN, model.high - END_MARGIN)
    return joints


def turn_to_grasp(grasp_yaw: Array, tool_yaw: Array) -> Array:
    """The shortest turn, staying in `YAW_RANGE`, that aligns the fingers with a yaw given modulo a half turn."""
    first = (grasp_yaw - YAW_RANGE[0]) % np.pi + YAW_RANGE[0]
    second = first + np.pi
    nearer = (second <= YAW_RANGE[1]) & (np.abs(second - tool_yaw) < np.abs(first - tool_yaw))
    return np.where(nearer, second, first) - tool_yaw
