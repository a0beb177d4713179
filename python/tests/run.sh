#!/usr/bin/env bash
# Installs the package into a new virtual environment outside the checkout, and tests it there.
#
#   python/tests/run.sh wheel|git|FILE.whl [pytest's arguments...]
#
# "wheel" builds one from the working tree, and "git" installs the last commit from a git URL.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv --without-pip "$work/venv"
pip=(python3 -m pip --quiet --disable-pip-version-check)
case ${1:-} in
wheel)
	"${pip[@]}" wheel --no-deps --wheel-dir "$work" "$root/python"
	package=$(echo "$work"/*.whl)
	;;
git) package="git+file://$root@$(git -C "$root" rev-parse HEAD)#subdirectory=python" ;;
*.whl) package=$1 ;;
*)
	echo "usage: python/tests/run.sh wheel|git|FILE.whl [pytest's arguments...]" >&2
	exit 2
	;;
esac
"${pip[@]}" --python "$work/venv/bin/python" install --no-compile --constraint "$root/requirements.txt" "$package" pandas polars pytest
cd "$work"
venv/bin/pytest --quiet -p no:cacheprovider "$root/python/tests" "${@:2}"
