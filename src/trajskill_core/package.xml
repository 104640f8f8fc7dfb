<?xml version="1.0"?>
<package format="3">
  <name>trajskill_core</name>
  <version>0.1.0</version>
  <description>Types, file formats, Franka geometry and the node base.</description>
  <maintainer email="maintainers@trajskill.example">TrajSkill maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>trajskill_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
