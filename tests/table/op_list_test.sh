#!/usr/bin/env bash
# Usage: op_list_test.sh LIST_OPS PAGE
set -euo pipefail

"$1" | diff - "$2" || {
  echo "Run: ./bazelw run //table:list_ops > docs/op-list.md"
  exit 1
}
