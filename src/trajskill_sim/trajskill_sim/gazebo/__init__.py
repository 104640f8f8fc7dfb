"""The kitchen in Gazebo: gz-sim's own physics and camera, stepped in a process of their own."""
