#!/bin/sh
# Gives the desk's tests a browser: one on the PATH, else Debian's when run as root, else Playwright's own.
# Usage: install-browser.sh PYTHON
set -eu

for name in chromium chromium-browser google-chrome; do
    command -v "$name" >/dev/null && exit 0
done

if [ "$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then
    echo "Installing Debian's chromium for the desk's tests. This happens once."
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
elif ! "$1" -m playwright install chromium --only-shell; then
    echo "The desk's tests need a browser, and none could be downloaded. Install Chromium or Chrome." >&2
    exit 1
fi
