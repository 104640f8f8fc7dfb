<?xml version="1.0"?>
<package format="3">
  <name>trajskill_bringup</name>
  <version>0.1.0</version>
  <description>The coordinator, the command line and the launch files.</description>
  <maintainer email="maintainers@trajskill.example">TrajSkill maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>trajskill_eval</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
