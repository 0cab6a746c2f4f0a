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
root=$work/debian/stackline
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
"$here/licenses.sh" "$docs/licenses"
cat "$docs/LICENSE" <(echo) "$docs/NOTICE" >"$docs/copyright"

version=$("$build/stackline" --version | cut -d ' ' -f 2)
library=$(objdump -p "$root/usr/lib/libstackline.so" | awk '$1 == "SONAME" { print $2 }')
mkdir "$root/DEBIAN"
echo "libstackline ${library##*.so.} stackline (>= $version)" >"$root/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
echo /etc/stackline/agent.conf >"$root/DEBIAN/conffiles"
install -m 755 "$here/debian/prerm" "$root/DEBIAN"

# dpkg-shlibdeps wants to be in a source package.
cd "$work"
printf 'Source: stackline\n\nPackage: stackline\nArchitecture: any\n' >debian/control
mapfile -t binaries < <(find "$root/usr" -type f \( -path '*/bin/*' -o -name '*.so*' \))
depends=$(dpkg-shlibdeps -O -xstackline --warnings=0 "${binaries[@]}" | cut -d = -f 2-)
architecture=$(dpkg --print-architecture)
sed -e "s/@version@/$version/; s/@architecture@/$architecture/; s/@depends@/$depends/" \
    -e "s/@size@/$(du -sk "$root/usr" | cut -f 1)/" "$here/debian/control" >"$root/DEBIAN/control"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$root" "$folder/stackline_${version}_$architecture.deb" >/dev/null
