<?xml version="1.0"?>
<package format="3">
  <name>trajskill_policy</name>
  <version>0.1.0</version>
  <description>The policy, its safety gate, and arm and gripper commands.</description>
  <maintainer email="maintainers@trajskill.example">TrajSkill maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>trajskill_core</exec_depend>
  <exec_depend>franka_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>controller_manager_msgs</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
