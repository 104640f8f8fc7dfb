# One move of a skill, as the camera and the gripper saw it.
bool success
uint8 attempts
string[] failures  # why each attempt that failed did
