#!/usr/bin/env bash
# Builds the static program for GOOS and GOARCH into a folder, with the licences that go with it.
#
#   scripts/build.sh FOLDER [VERSION]
set -euo pipefail
mkdir -p "${1:?usage: scripts/build.sh FOLDER [VERSION]}"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

go build -trimpath -ldflags "-s -w -X main.release=${2:-}" -o "$out/otstream" ./cmd/otstream
cp LICENSE "$out"

# The libraries' licences ask to go with every binary.
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/otstream | sort -u |
	while read -r module folder; do
		find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) \
			-exec printf '\n======== %s\n\n' "$module" \; -exec cat {} \;
	done >"$out/THIRD-PARTY.txt"
