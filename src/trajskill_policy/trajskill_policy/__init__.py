"""From a generated video to arm and gripper commands (Eq. 9)."""
