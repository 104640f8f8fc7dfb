"""What the nodes share. The only part of this package that needs ROS."""
