#!/bin/sh
# Runs alone.py from Bazel's runfiles, where librunner.so is beside it.
folder=$(dirname "$0")
[ -d "$0.runfiles" ] && folder=$(echo "$0".runfiles/*/benchmarks)
exec python3 -B "$folder/alone.py" "$@"
