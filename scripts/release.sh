#!/usr/bin/env bash
# Builds release archives and Python wheels, and their checksums, in dist/.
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

for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=otstream-$version-$GOOS-$GOARCH
	scripts/build.sh "$work/$name" "$version"
	git archive HEAD '*.md' docs examples/alerts.yml examples/alerts_test.yml examples/dashboard.json examples/paper/maps.png examples/kubernetes examples/python examples/sensors | tar -x -C "$work/$name"
	tar -czf "$work/$name.tar.gz" -C "$work" "$name"
	OTSTREAM_RELEASE=$version python3 -m pip wheel --quiet --no-deps --wheel-dir "$work" ./python
done

(cd "$work" && shasum -a 256 otstream-*.{tar.gz,whl} >"otstream-$version.sha256")
for file in "$work"/*.{tar.gz,whl,sha256}; do
	mv "$file" dist/
	echo "dist/${file##*/}"
done
