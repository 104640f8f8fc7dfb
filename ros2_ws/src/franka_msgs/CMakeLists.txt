cmake_minimum_required(VERSION 3.20)
project(franka_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/CollisionIndicators.msg
  msg/Elbow.msg
  msg/Errors.msg
  msg/FrankaRobotState.msg
  msg/GraspEpsilon.msg
  action/ErrorRecovery.action
  action/Grasp.action
  action/Homing.action
  action/Move.action
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs
)
ament_export_dependencies(rosidl_default_runtime)
ament_package()
