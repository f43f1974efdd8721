#!/usr/bin/env bash
# manual_test.sh PROGRAM FOLDER: the man page and the completion in FOLDER know all that --help does.
set -euo pipefail
help=$("$1" --help)
page=$(sed 's/\\-/-/g; s/\[no-\]//' "$2/mgsolve.1")
# shellcheck disable=SC1091  # it is generated
. "$2/mgsolve.bash"

offers() { # offers EXPECTED WORD...
    COMP_WORDS=(mgsolve "${@:2}") COMP_CWORD=$(($# - 1))
    _mgsolve || true
    [[ " ${COMPREPLY[*]} " == *" $1 "* ]] || { echo "'${*:2}' completes to '${COMPREPLY[*]}', without $1" && false; }
}

flags=$(sed -nE 's/\[no-\]//; s/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
commands=$(sed -n '/^Commands:/,/^$/p' <<<"$help" | sed -nE 's/^  ([a-z]+).*/\1/p')
[[ $flags == *--gpu-ratio* && $commands == *topo* ]]
for flag in $flags; do
    grep -qF -- "$flag" <<<"$page" || { echo "the man page lacks $flag" && false; }
    offers "$flag" "${flag:0:4}"
done
for command in $commands; do
    grep -qE "^\.BI? $command\b" <<<"$page" || { echo "the man page lacks $command" && false; }
    offers "$command" "${command:0:1}"
done
offers hybrid --backend h
offers complex64 generate --dtype = comp
offers --no-bind --no-
offers --topology topo --top
