# shellcheck shell=bash
# Sourced by the steps that need programs which Debian does not have.

# install_from_conda_forge FOLDER PACKAGE...: makes the folder hold just these, unless it does already.
install_from_conda_forge() {
    ! grep -qsxF "${*:2}" "$1/packages" || return 0
    if ! command -v micromamba >/dev/null; then
        echo "This step needs micromamba on the PATH, to install from conda-forge: ${*:2}" >&2
        return 1
    fi
    rm -rf "$1"
    micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" | tail -n 20
    echo "${*:2}" >"$1/packages"
}
