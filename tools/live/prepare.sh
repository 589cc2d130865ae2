#!/bin/sh
# Puts llama.cpp's server and a small model in FOLDER, for `make test-live`. Steps that are done are skipped.
#
#   FOLDER/llama/        llama.cpp from conda-forge
#   FOLDER/venv/         what convert.py needs
#   FOLDER/download/     the model as it was published
#   FOLDER/model.gguf    the model as llama.cpp reads it
set -eu

MODEL=HuggingFaceTB/SmolLM2-135M-Instruct

fail() {
    echo "$1" >&2
    exit "${2:-1}"
}

[ $# -eq 1 ] && [ -n "$1" ] || fail "Usage: sh $0 FOLDER" 2
tools=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
mkdir -p -- "$1"
folder=$(CDPATH='' cd -- "$1" && pwd)

# Each step leaves its mark last, so one that was interrupted is done again.
if [ ! -f "$folder/llama/ready" ]; then
    command -v micromamba >/dev/null ||
        fail "The live tests need micromamba to install llama.cpp, and it is not on PATH. Install it and try again."
    echo "Installing llama.cpp; it takes about 1 GB."
    rm -rf "$folder/llama"
    micromamba create --yes --quiet --prefix "$folder/llama" --override-channels --channel conda-forge 'llama.cpp=*=cpu*'
    touch "$folder/llama/ready"
fi

if [ ! -f "$folder/model.gguf" ] || [ "$tools/convert.py" -nt "$folder/model.gguf" ]; then
    echo "Downloading and converting $MODEL; it takes about 650 MB."
    [ -x "$folder/venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$folder/venv"
    "$folder/venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$tools/requirements.txt"
    HF_HOME="$folder/download/cache" HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_PROGRESS_BARS=1 \
        "$folder/venv/bin/python" "$tools/convert.py" "$MODEL" "$folder/download" "$folder/model.gguf"
fi

echo "The local model is ready in $1."
