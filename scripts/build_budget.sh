#!/usr/bin/env bash
# Fails when the build has outgrown its budget. Run it after `cargo build --release`.
#
# A newcomer's wait follows these two figures, which, unlike a time, are the same on every machine.
# CONTRIBUTING.md says what to try before raising one.
set -euo pipefail
cd "$(dirname "$0")/.."

most_code_kilobytes=22900
most_dependencies=163

code_kilobytes=$(size target/release/tfinspect | awk 'NR == 2 { print int($1 / 1000) }')
dependencies=$(cargo tree --edges normal,build --prefix none --format '{p}' | awk 'NR > 1 { print $1, $2 }' | sort -u | wc -l)

echo "machine code: $code_kilobytes of $most_code_kilobytes kB; dependencies: $dependencies of $most_dependencies"
if ((code_kilobytes > most_code_kilobytes || dependencies > most_dependencies)); then
  echo "error: the build is over its budget; see \"Keeping the build short\" in CONTRIBUTING.md" >&2
  exit 1
fi
