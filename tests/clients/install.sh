#!/bin/sh
# Installs the clients named in package.json into a folder, unless they are there already.
set -eu
wanted=$(dirname "$0")/package.json
cmp -s "$wanted" "$1/installed.json" && exit

[ "$(uname)" = Linux ] || { echo "The clients are run in Linux namespaces. Use a Linux machine or container." >&2; exit 1; }
command -v npm >/dev/null || { echo "The clients come from npm, which is not on PATH. Install Node." >&2; exit 1; }
echo "Installing the agent clients in $1 ..." >&2
mkdir -p "$1"
cp "$wanted" "$1/package.json"
npm install --prefix "$1" --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
cp "$wanted" "$1/installed.json"
