#!/usr/bin/env bash
# Usage: tests/install_test.sh BUILD-DIR [CMAKE-FLAG...]
# Installs a build, moves it, and builds the examples against nothing else. Then runs them as a user would.
set -euxo pipefail
cmake_flags=("${@:2}")
released_example=$(realpath "$(dirname "$0")/released-example")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

for component in runtime dev; do # one by one, which leaves the manifest of a real install alone
  cmake --install "$1" --component $component --prefix "$work/first" >/dev/null
done
mv first prefix
shared=prefix/share/faultline
prefix/bin/faultline schema | cmp - $shared/faultline.schema.json
grep -q 'Chart.js Contributors' prefix/share/doc/faultline/copyright
test -s prefix/share/bash-completion/completions/faultline

# The manual shows the library example in full. Its scenario derives the expected times.
sed -n '/^```cpp$/,/^```$/{/^```$/q;/^```/!p}' $shared/docs/library.md | cmp - $shared/examples/sweep/sweep.cpp
cmake -S $shared/examples/sweep -B build -DCMAKE_PREFIX_PATH="$work/prefix" "${cmake_flags[@]}"
cmake --build build
PATH=/nonexistent build/sweep $shared/examples/sweep/one-crash.json |
  diff - <(printf '%s\n' '10s: 155 s' '30s: 175 s' '60s: 205 s')

# test_example DIRECTORY
test_example() {
  rm -rf build results sweep
  cmake -S $1 -B build -DCMAKE_PREFIX_PATH="$work/prefix" "${cmake_flags[@]}"
  cmake --build build
  own=build/faultline-backoff
  scenario=$1/sick-node.json

  $own run $scenario --out results # its "expect" holds the times worked out by hand
  grep -q 'backoff.factor' results/report.html
  grep -q "faultline-backoff run" results/report.md
  # A first wait of 10 s starts attempts at 60 s, 120 s and 190 s, and the last takes 100 s.
  $own sweep $scenario --vary backoff.delay=10s,30s --out sweep
  grep -q '^0,"10s",10,"backoff",completion_s,1,290,' sweep/summary.csv
  $own explain $scenario --set backoff.attempts=2 --strategy backoff | grep 'out of attempts'
  $own explain $scenario --set faults.0.kind=crash --set backoff.timeout=7s | grep 'backoff.timeout = 7s'
  test "$($own complete 'faultline-backoff run --set backoff.f')" = backoff.factor=
}

test_example $shared/examples/backoff
# The copy from release 0.2.0 is never edited, and must go on working.
diff -rq $shared/examples/backoff "$released_example" || test_example "$released_example"
