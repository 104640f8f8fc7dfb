<?xml version="1.0"?>
<package format="3">
  <name>trajskill_perception</name>
  <version>0.1.0</version>
  <description>Recording demonstrations and extracting their tracks.</description>
  <maintainer email="maintainers@trajskill.example">TrajSkill maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>trajskill_core</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
