# docker compose -f docker/compose.yaml run --rm simulation
# docker compose -f docker/compose.yaml up cell
# Both keep their runs in data/, where the cell also finds cell.yaml and weights/.
services:
  simulation:
    image: trajskill:cpu
    build: {context: .., dockerfile: docker/Dockerfile}
    init: true
    shm_size: 256m
    volumes: [../data:/data]

  # The GPU side of a real cell. The arm's driver and the camera's run outside it.
  cell:
    image: trajskill:gpu
    build: {context: .., dockerfile: docker/Dockerfile, args: {TORCH: cu130}}
    command: [ros2, launch, trajskill_bringup, kitchen.launch.py, "robot:=franka", "cell:=cell.yaml", "checkpoint:=weights"]
    init: true
    stop_signal: SIGINT  # which brakes the arm
    network_mode: host
    ipc: host  # images from the camera's driver come by shared memory
    cap_add: [SYS_NICE]
    environment: [ROS_DOMAIN_ID]
    volumes: [../data:/data]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
