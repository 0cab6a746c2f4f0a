#!/usr/bin/env bash
# deb.sh BUILD FOLDER: makes a .deb in FOLDER from a finished build.
set -euo pipefail
umask 022
here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
docs=$root/usr/share/doc/stackline
packages=/usr/lib/python3/dist-packages

DESTDIR=$root cmake --install "$build" --prefix /usr --strip >/dev/null
DESTDIR=$root cmake --install "$build" --prefix $packages --component python --strip >/dev/null
rm "$root$packages"/stackline/libstackline.so.* # It uses the system's.
units=$root/usr/lib/systemd/system
install -Dm 644 -t "$units" "$here/systemd/stackline-agent.service"
install -Dm 644 -t "$units/stackline-agent.service.d" "$here/systemd/perf-paranoid.conf"
install -Dm 644 -t "$root/etc/stackline" "$here/systemd/agent.conf"
mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
gzip -9n "$root/usr/share/man/man1/stackline.1"
python3 "$here/libraries.py" carry-decoders "$build" "$root/usr"
cat "$docs/LICENSE" <(echo) "$docs/NOTICE" >"$docs/copyright"

fact() { sed -n "s/^$1=//p" "$build/package.txt"; }
version=$(fact version)
library=$(readlink "$root/usr/lib/libstackline.so")
mkdir "$root/DEBIAN"
echo "libstackline ${library##*.so.} stackline (>= $version)" >"$root/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
echo /etc/stackline/agent.conf >"$root/DEBIAN/conffiles"
install -m 755 "$here/debian/prerm" "$root/DEBIAN"

depends=$(python3 "$here/libraries.py" depends "$build" "$root/usr")
architecture=$(fact processor | sed 's/x86_64/amd64/; s/aarch64/arm64/')
sed -e "s/@version@/$version/; s/@architecture@/$architecture/; s/@depends@/$depends/" \
    -e "s/@size@/$(du -sk "$root/usr" | cut -f 1)/" "$here/debian/control" >"$root/DEBIAN/control"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$root" "$folder/stackline_${version}_$architecture.deb" >/dev/null
