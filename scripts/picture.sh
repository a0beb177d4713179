#!/usr/bin/env bash
# Remakes docs/report.png, the top of the report in docs/files.md. It needs otstream and chromium on PATH.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cd "$top/examples/sensors"
otstream fit --source live.csv --target training.csv --hold-out 0.5 --out "$work/model.arrow"
otstream evaluate --model "$work/model.arrow" --source live.csv --target training.csv --label gas --html "$work/report.html"

flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync)
[ "$(id -u)" != 0 ] || flags+=(--no-sandbox) # Chromium does not start as root otherwise
chromium "${flags[@]}" --user-data-dir="$work/profile" --hide-scrollbars --window-size=1140,640 \
	--run-all-compositor-stages-before-draw --virtual-time-budget=2000 \
	--screenshot="$top/docs/report.png" "file://$work/report.html"
