#!/bin/sh
# Installs conda-forge's Temporal server in the folder $1, if the machine lacks one and has micromamba.
# If not, its test says that it is skipped.
command -v temporal >/dev/null 2>&1 || [ -x "$1/bin/temporal" ] || ! command -v micromamba >/dev/null 2>&1 ||
    micromamba create --quiet --yes --prefix "$(realpath -m "$1")" --channel conda-forge temporalio-cli >/dev/null
