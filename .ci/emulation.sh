# What .ci/windows and .ci/arm share. They need Debian on x86-64, and micromamba for the other system's Python.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
version=$(cat "$root/.python-version")
# Kept between runs, and outside the checkout: it takes minutes to make.
home=${GLASSNET_EMULATION_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/glassnet-emulation}/$(basename "$0")-$version
mkdir -p "$home"
PATH=$PATH:$root/.tools/bin:/usr/lib/wine
unset PYTHONPATH

need() {  # PROGRAM HOW-TO-GET-IT
    command -v "$1" >/dev/null || { echo "$0 needs $1: $2" >&2; exit 1; }
}

get_python() {  # PLATFORM [PACKAGE...]
    need micromamba "see https://mamba.readthedocs.io"
    CONDA_SUBDIR=$1 micromamba create --quiet --yes --prefix "$home/python" --channel conda-forge \
        --platform "$1" "python=$version" "${@:2}"
}

install_glassnet() {  # PLATFORM SITE-PACKAGES EXTRAS; the checkout as it is now, with that platform's wheels
    need uv "run this through make"
    (cd "$root" && uv pip install --quiet --python "$version" --python-platform "$1" --target "$2" \
        --reinstall-package glassnet ".[$3]")
}
