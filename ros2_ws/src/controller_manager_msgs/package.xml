<?xml version="1.0"?>
<package format="3">
  <name>controller_manager_msgs</name>
  <version>0.1.0</version>
  <description>Wire-compatible definitions of the controller manager types that TrajSkill uses. Built only where controller_manager_msgs is absent.</description>
  <maintainer email="maintainers@trajskill.example">TrajSkill maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>builtin_interfaces</depend>
  <depend>lifecycle_msgs</depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
