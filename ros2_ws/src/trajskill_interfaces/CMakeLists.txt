cmake_minimum_required(VERSION 3.20)
project(trajskill_interfaces)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(geometry_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/StepReport.msg
  msg/Tracks.msg
  action/Demonstrate.action
  action/ExecuteVideo.action
  action/ExtractTracks.action
  action/GenerateVideo.action
  action/Home.action
  action/Imitate.action
  action/PerformSkill.action
  action/RecordDemo.action
  action/Recover.action
  srv/AuditMotion.srv
  srv/InjectFault.srv
  srv/JudgeScene.srv
  srv/ResetScene.srv
  DEPENDENCIES sensor_msgs geometry_msgs
)
ament_export_dependencies(rosidl_default_runtime)
ament_package()
