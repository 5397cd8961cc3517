#!/usr/bin/env bash
# Usage: dangling_view_test.sh SOURCE WARNINGS
set -euo pipefail

grep -q 'outlives the temporary Tensor' "$2"
diff <(grep -n '// Dangles' "$1" | cut -d: -f1) \
  <(grep -oP ' at \S*dangling_view\.cc:\K\d+' "$2" | sort -nu)
