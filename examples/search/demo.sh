#!/bin/sh
# demo.sh BUILD [QUERY [SENTENCE...]]: fetches all-MiniLM-L6-v2 once, and runs `search` on it.
set -eu

build=$1
shift
repository=Xenova/all-MiniLM-L6-v2
folder=${FERRULE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ferrule}/all-MiniLM-L6-v2

# A file gets its name only when it is whole.
fetch() {
    file=$folder/$(basename "$1")
    [ -e "$file" ] && return
    echo "Fetching $1 of $repository into $folder" >&2
    mkdir -p "$folder" &&
        curl --fail --location --silent --show-error --connect-timeout 10 --speed-time 60 \
            --output "$file.$$" "${HF_ENDPOINT:-https://huggingface.co}/$repository/resolve/main/$1" &&
        mv "$file.$$" "$file" && return
    rm -f "$file.$$"
    return 1
}

if ! { fetch vocab.txt && fetch onnx/model.onnx; }; then
    echo "Hugging Face cannot be reached, so this runs a small generated model." >&2
    echo "It is not trained: it ranks by spelling, not by meaning." >&2
    folder=$build
    "$build/small_model" "$folder/model.onnx" "$folder/vocab.txt"
fi
exec "$build/search" "$folder/model.onnx" "$folder/vocab.txt" "$@"
