#!/usr/bin/env bash
# licenses.sh FOLDER [LIBRARY...]: collects the notices of what is compiled into the program, and of
# the shared libraries that go with it.
set -euo pipefail
folder=$1
shift

if ! command -v dpkg-query >/dev/null; then
    echo "licenses.sh: this is not Debian; add the libraries' notices before you pass this on" >&2
    exit 0
fi
packages=(libiberty-dev libxxhash-dev)
for library in "$@"; do
    # dpkg may know it by its path from before /lib became a link.
    if owner=$(dpkg-query -S "$library" 2>/dev/null || dpkg-query -S "${library#/usr}"); then
        packages+=("${owner%%:*}")
    fi
done

mkdir -p "$folder"
for package in "${packages[@]}"; do
    install -m 644 "/usr/share/doc/$package/copyright" "$folder/$package"
done
install -m 644 /usr/share/common-licenses/{GPL-2,GPL-3,LGPL-2,LGPL-2.1,LGPL-3} "$folder"
dpkg-query -W -f '${source:Package}=${source:Version}\n' "${packages[@]}" | sort -u >"$folder/versions"
