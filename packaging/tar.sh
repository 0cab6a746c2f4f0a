#!/usr/bin/env bash
# tar.sh BUILD FOLDER: makes a tarball in FOLDER from a finished build. It leaves only glibc to the system.
set -euo pipefail
umask 022
here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
mkdir -p "$2"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fact() { sed -n "s/^$1=//p" "$build/package.txt"; }
name=stackline-$(fact version)-linux-$(fact processor)
prefix=$work/$name

cmake --install "$build" --prefix "$prefix" --strip >/dev/null
cmake --install "$build" --prefix "$prefix/lib/python3/site-packages" --component python --strip >/dev/null
python3 "$here/libraries.py" carry "$build" "$prefix"
units=$prefix/lib/systemd/system
install -Dm 644 -t "$units/stackline-agent.service.d" "$here/systemd/perf-paranoid.conf"
sed 's|=/usr/bin/|=/usr/local/bin/|' "$here/systemd/stackline-agent.service" >"$units/stackline-agent.service"
install -m 644 -t "$prefix/share/doc/stackline" "$here/systemd/agent.conf"
tar -C "$work" --owner=0 --group=0 --sort=name -czf "$2/$name.tar.gz" "$name"
