"""Topic and action names: franka_ros2's and realsense2_camera's. All but TF are relative."""

COLOUR = "camera/camera/color/image_raw"
CAMERA_INFO = "camera/camera/color/camera_info"
DEPTH = "camera/camera/aligned_depth_to_color/image_raw"
OPTICAL_FRAME = "camera_color_optical_frame"

ARM_STATE = "franka/joint_states"
TARGET_POSE, TARGET_JOINTS = "target_pose", "target_joint"  # crisp_controllers'
ERROR_RECOVERY = "action_server/error_recovery"
SET_HARDWARE_STATE = "controller_manager/set_hardware_component_state"
SWITCH_CONTROLLER = "controller_manager/switch_controller"

PREVIEW_TRACKS, PREVIEW_VIDEO, PREVIEW_PATH = "preview/tracks", "preview/video", "preview/path"

SIMULATOR = "simulator"
