#!/bin/sh
# Runs the command `native` from Bazel's runfiles or from the folder of tools/pack,
# where librunner.so is in the package.
package=$(dirname "$0")
[ -d "$0.runfiles" ] && package=$(echo "$0".runfiles/*/benchmarks)
export BUILD_WORKING_DIRECTORY="${BUILD_WORKING_DIRECTORY:-$PWD}"
cd "$package/.." && exec python3 -B -m benchmarks native "$@"
