# One move of a skill, as the camera and the gripper saw it.
bool success
uint8 attempts
uint8 depth_grasps  # attempts in which the learned policy was given a grasp chosen from depth, as its own was cramped
string[] failures  # why each attempt that failed did
