# TrajSkill on ROS 2 Jazzy. From the repository's root:
#   docker build -f docker/Dockerfile -t trajskill:cpu .
#   docker build -f docker/Dockerfile -t trajskill:gpu --build-arg TORCH=cu130 .
FROM ros:jazzy-ros-base

SHELL ["/bin/bash", "-o", "pipefail", "-c"]

# ROS's repository keeps only the latest version of a package, so these cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        g++ iproute2 libosmesa6 make python3-dev python3-venv \
        ros-jazzy-control-msgs ros-jazzy-controller-manager-msgs ros-jazzy-cv-bridge \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/trajskill
ENV PIP_NO_CACHE_DIR=1

# PyTorch's build: cpu, or one for CUDA 12.8 or newer, which brings its own CUDA libraries.
ARG TORCH=cpu
COPY constraints.txt .
RUN python3 -m venv --system-site-packages .venv \
    && .venv/bin/pip install --no-deps -c constraints.txt --index-url "https://download.pytorch.org/whl/${TORCH}" torch

COPY . .
RUN make setup

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility HF_HOME=/data/cache
WORKDIR /data
ENTRYPOINT ["/opt/trajskill/docker/entrypoint.sh"]
CMD ["trajskill", "demo", "--ros"]
