name: test
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}

jobs:
  # The image holds a real Jazzy, so the tests of `ros2 launch` and cv_bridge run instead of being skipped.
  jazzy:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: docker build -f docker/Dockerfile -t trajskill:cpu .
      - run: docker run --rm --init --shm-size 256m trajskill:cpu make -C /opt/trajskill test check-wheel
