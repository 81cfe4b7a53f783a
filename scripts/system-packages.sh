#!/bin/sh
# Usage: system-packages.sh PURPOSE PACKAGE...
# Installs the Debian packages that are absent, or prints how to. Never stops the caller.
purpose=$1
shift
[ "$(uname)" = Linux ] || exit 0

absent=
for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || absent="$absent $package"
done
[ -n "$absent" ] || exit 0

if [ "$(id -u)" = 0 ]; then
    as_root=
elif [ -t 0 ]; then
    as_root=sudo
else
    as_root="sudo -n"
fi
if command -v apt-get >/dev/null && { [ -z "$as_root" ] || command -v sudo >/dev/null; }; then
    echo "Installing system packages with apt, for $purpose:$absent"
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $absent >/dev/null && exit 0
fi
echo "Carrying on without system packages for $purpose. To get them, run this or its equivalent:"
echo "    sudo apt-get install$absent"
