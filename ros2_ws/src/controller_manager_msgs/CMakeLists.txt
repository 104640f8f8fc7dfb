cmake_minimum_required(VERSION 3.20)
project(controller_manager_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(lifecycle_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  srv/SetHardwareComponentState.srv
  srv/SwitchController.srv
  DEPENDENCIES builtin_interfaces lifecycle_msgs
)
ament_export_dependencies(rosidl_default_runtime)
ament_package()
