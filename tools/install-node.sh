#!/bin/sh
# Installs conda-forge's Node in the folder $1, if the machine has none that is new enough and has micromamba.
# If there is none in the end, it fails, and the TypeScript tests say that they are skipped.
is_there() { node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2019 ? 1 : 0)' 2>/dev/null; }
is_there && exit 0
command -v micromamba >/dev/null 2>&1 &&
    micromamba create --quiet --yes --prefix "$(realpath -m "$1")" --channel conda-forge nodejs=22 >/dev/null
hash -r
is_there || { echo "The TypeScript client needs Node 20.19 or later." >&2; exit 1; }
