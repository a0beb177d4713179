#!/usr/bin/env bash
# Builds release archives, and their checksums, in dist/.
#
#   scripts/release.sh VERSION [OS/ARCH...]
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! ${1:-} =~ ^v[0-9][0-9A-Za-z.+-]*$ ]]; then
	echo "usage: scripts/release.sh VERSION [OS/ARCH...], with a version such as v0.1.0" >&2
	exit 2
fi
version=$1
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

mkdir -p dist
work=$(mktemp -d dist/.work.XXXXXX)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0

for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=otstream-$version-$GOOS-$GOARCH
	go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$work/$name/otstream" ./cmd/otstream
	git archive HEAD LICENSE '*.md' docs examples/alerts.yml examples/alerts_test.yml examples/python examples/sensors | tar -x -C "$work/$name"

	# The libraries' licences ask to go with every binary.
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/otstream | sort -u |
		while read -r module folder; do
			find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) \
				-exec printf '\n======== %s\n\n' "$module" \; -exec cat {} \;
		done >"$work/$name/THIRD-PARTY.txt"

	tar -czf "$work/$name.tar.gz" -C "$work" "$name"
	mv "$work/$name.tar.gz" dist/
	echo "dist/$name.tar.gz"
done
(cd dist && shasum -a 256 "otstream-$version"-*.tar.gz >"otstream-$version.sha256")
