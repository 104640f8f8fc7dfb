"""Topic and action names: franka_ros2's and realsense2_camera's. All but TF are relative."""

COLOUR = "camera/camera/color/image_raw"
CAMERA_INFO = "camera/camera/color/camera_info"
DEPTH = "camera/camera/aligned_depth_to_color/image_raw"
OPTICAL_FRAME = "camera_color_optical_frame"

ARM_STATE = "franka/joint_states"
ARM_COMMAND = "fr3_arm_controller/joint_trajectory"
GRIPPER_STATE = "franka_gripper/joint_states"
GRASP = "franka_gripper/grasp"
MOVE = "franka_gripper/move"

SIMULATOR = "simulator"
