#!/usr/bin/env bash
# exports_test.sh LIBRARY MAP HEADER UNWANTED: the library exports its list, which is what its header declares.
# It cannot print, exit or take a signal, and loads no library whose name matches UNWANTED.
set -euo pipefail
library=$1 map=$2 header=$3 unwanted=$4

exported=$(nm --dynamic --defined-only --without-symbol-versions "$library" |
    awk '$2 != "A" && $3 !~ /^mgsolve_private_/ { print $3 }' | sort)
diff <(echo "$exported") <(grep -oE 'mgsolve_[a-z_]+;' "$map" | tr -d ';' | sort)
diff <(echo "$exported") <(grep -E '^(const|void|mgsolve_code) ' "$header" | grep -oE 'mgsolve_[a-z_]+\(' | tr -d '(' | sort)

imported=$(nm --dynamic --undefined-only --without-symbol-versions "$library")
needed=$(readelf --dynamic "$library" | grep NEEDED)
if grep -wE 'stdout|stderr|printf|puts|perror|exit|_exit|abort|signal|sigaction|sched_setaffinity|setenv' <<<"$imported" ||
    grep -E "$unwanted" <<<"$needed"; then
    exit 1
fi
