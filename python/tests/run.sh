#!/usr/bin/env bash
# Installs the package into a new virtual environment outside the checkout, and tests it there.
#
#   python/tests/run.sh wheel|git|FILE.whl [pytest's arguments...]
#
# "wheel" builds one from the working tree. To be quick, it borrows the libraries of the Python on PATH, which must have
# those of requirements.txt. The others install every library afresh, and "git" takes the last commit from a git URL.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv --without-pip "$work/venv"
pip=(python3 -m pip --quiet --disable-pip-version-check)
sed 's/\[.*\]//' "$root/requirements.txt" >"$work/constraints.txt" # pip takes no extras there
install=(--constraint "$work/constraints.txt" pandas polars pytest)
case ${1:-} in
wheel)
	"${pip[@]}" wheel --no-deps --wheel-dir "$work" "$root/python"
	package=$(echo "$work"/*.whl)
	libraries='import sysconfig; print(sysconfig.get_path("purelib"))'
	python3 -c "$libraries" >"$("$work/venv/bin/python" -c "$libraries")/borrowed.pth"
	install=(--no-deps --ignore-installed)
	;;
git) package="git+file://$root@$(git -C "$root" rev-parse HEAD)#subdirectory=python" ;;
*.whl) package=$1 ;;
*)
	echo "usage: python/tests/run.sh wheel|git|FILE.whl [pytest's arguments...]" >&2
	exit 2
	;;
esac
"${pip[@]}" --python "$work/venv/bin/python" install --no-compile "${install[@]}" "$package"
cd "$work"
venv/bin/python -m pytest --quiet -p no:cacheprovider "$root/python/tests" "${@:2}"
