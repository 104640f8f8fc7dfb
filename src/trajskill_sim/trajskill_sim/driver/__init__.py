"""franka_ros2 and a RealSense driver, quirks and faults included, in front of any `World`."""
