# Source this in bash to use the environment that `make setup` built.
_trajskill=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$_trajskill/.venv/bin/activate"
if [ -f /opt/ros/jazzy/setup.bash ]; then
  source /opt/ros/jazzy/setup.bash
else
  export AMENT_PREFIX_PATH=$VIRTUAL_ENV CMAKE_PREFIX_PATH=$VIRTUAL_ENV
fi
if [ -f "$_trajskill/ros2_ws/install/local_setup.bash" ]; then
  source "$_trajskill/ros2_ws/install/local_setup.bash"
fi
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST GZ_IP=127.0.0.1
unset _trajskill
