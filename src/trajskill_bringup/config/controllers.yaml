# For franka_bringup's controller manager. driver.launch.py puts the cell's names in place of the FR3's,
# and the position interface in place of effort on fake hardware, which effort does not move.
/**:
  controller_manager:
    ros__parameters:
      update_rate: 1000
      thread_priority: 98
      overruns: {manage: false, print_warnings: false}
      joint_state_broadcaster:
        type: joint_state_broadcaster/JointStateBroadcaster
      franka_robot_state_broadcaster:
        type: franka_robot_state_broadcaster/FrankaRobotStateBroadcaster
      fr3_arm_controller:
        type: joint_trajectory_controller/JointTrajectoryController

  franka_robot_state_broadcaster:
    ros__parameters:
      convenience_publish_rate: 200

  fr3_arm_controller:
    ros__parameters:
      joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
      # On the position interface, the smallest step is a reflex.
      command_interfaces: [effort]
      state_interfaces: [position, velocity]
      # Otherwise each chunk starts from the measured state, and drops the torque that the last had built up.
      interpolate_from_desired_state: true
      gains:
        fr3_joint1: {p: 600.0, d: 30.0, i: 0.0, i_clamp: 1.0}
        fr3_joint2: {p: 600.0, d: 30.0, i: 0.0, i_clamp: 1.0}
        fr3_joint3: {p: 600.0, d: 30.0, i: 0.0, i_clamp: 1.0}
        fr3_joint4: {p: 600.0, d: 30.0, i: 0.0, i_clamp: 1.0}
        fr3_joint5: {p: 250.0, d: 10.0, i: 0.0, i_clamp: 1.0}
        fr3_joint6: {p: 150.0, d: 10.0, i: 0.0, i_clamp: 1.0}
        fr3_joint7: {p: 50.0, d: 5.0, i: 0.0, i_clamp: 1.0}
      # A last resort behind the gate: this far off its reference, the controller holds the measured position.
      constraints:
        fr3_joint1: {trajectory: 0.15}
        fr3_joint2: {trajectory: 0.15}
        fr3_joint3: {trajectory: 0.15}
        fr3_joint4: {trajectory: 0.15}
        fr3_joint5: {trajectory: 0.15}
        fr3_joint6: {trajectory: 0.15}
        fr3_joint7: {trajectory: 0.15}
