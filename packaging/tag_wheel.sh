#!/usr/bin/env bash
# tag_wheel.sh WHEEL PROCESSOR: gives a wheel the tag of the oldest glibc that has all its symbols.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
wheel unpack -d "$work" "$1" >/dev/null
glibc=$(python3 "$(dirname "$0")/libraries.py" glibc "$work")
wheel tags --remove --platform-tag "manylinux_${glibc/./_}_$2" "$1" >/dev/null
