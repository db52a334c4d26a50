#!/bin/sh
# Installs the system packages that a development build lacks, or names them where it cannot.
# Usage: system_packages.sh PYTHON
set -eu
python=$1
missing=""

command -v g++ >/dev/null || missing="$missing g++"
command -v make >/dev/null || missing="$missing make"
command -v git >/dev/null || missing="$missing git"
"$python" -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null || true)
[ -f "$headers/Python.h" ] || missing="$missing python3-dev"

[ -n "$missing" ] || exit 0
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing
else
  echo "fastsort needs these system packages (by their Debian names):$missing" >&2
  exit 1
fi
