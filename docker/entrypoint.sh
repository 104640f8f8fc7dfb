#!/usr/bin/env bash
set -e
# shellcheck source=/dev/null
source /opt/trajskill/scripts/env.sh
exec "$@"
