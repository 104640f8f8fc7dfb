<?xml version="1.0"?>
<package format="3">
  <name>trajskill_eval</name>
  <version>0.1.0</version>
  <description>Benchmarks and reports.</description>
  <maintainer email="maintainers@trajskill.example">TrajSkill maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>trajskill_perception</exec_depend>
  <exec_depend>trajskill_generator</exec_depend>
  <exec_depend>trajskill_policy</exec_depend>
  <exec_depend>trajskill_sim</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
