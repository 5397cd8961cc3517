#!/usr/bin/env bash
# Usage: benchmarks_test.sh BENCHMARKS
#
# The command runs and checks each kind of case, and reports what it cannot.
set -euo pipefail

cases="$TEST_TMPDIR/cases.txt" results="$TEST_TMPDIR/results.csv"
cat >"$cases" <<'CASES'
a/{2 1K}  max dim=1 keepdim=true    | float16[3,$] permute=1,0
b         div rounding_mode=floor   | int32[6,8] slice=1,1,-1,2 | int32[3] expand=6,3
c         cat dim=-1                | bfloat16[2,3,4,5] channels_last repeat=3
d         add alpha=3               | float32[12] reshape=-1,4 | 0.5
e         fill size=7 dtype=int8    | 3
g         gather dim=1              | float32[2,5] | int64[2,3] below=5
h         topk k=2                  | bfloat16[3,9]
f         neg dim=0                 | float32[4]
CASES
if "$1" --device=cpu --repetitions=1 --cases="$cases" --output="$results"; then
  echo "Case f did not fail."
  exit 1
fi
diff <(cut -d, -f1-3 "$results") - <<'BYTES'
device,case,bytes
cpu,a/2,32
cpu,a/1K,16384
cpu,b,156
cpu,c,1440
cpu,d,96
cpu,e,7
cpu,g,112
cpu,h,114
BYTES

# An op that no file mentions has a case from the op table.
"$1" --device=cpu --repetitions=1 --filter=^where/ | grep where/default_f32
