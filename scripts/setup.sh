# shellcheck shell=bash
# Sourced by scripts/run, scripts/test and .ci/run: installs what is missing, and builds.
# Everything here writes to standard error, which leaves standard output to the program.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
missing=()

# want PACKAGE COMMAND...: the package is missing if the command fails. Asking for the ability, not for the
# package, lets a cluster's modules count.
want() {
    "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

has_header() { # has_header COMPILER HEADER
    "$1" -E -x c -include "$2" /dev/null
}

has_library() {
    [[ $(cc -print-file-name="lib$1.so") == /* ]]
}

has_hdf5() {
    pkg-config --exists hdf5-serial || pkg-config --exists hdf5
}

has_python_module() {
    python3 -c "import $1" || /usr/bin/python3 -c "import $1"
}

want_for_program() {
    want build-essential c++ --version
    want cmake cmake --version
    want ninja-build ninja --version
    want pkg-config pkg-config --version
    want libconfig-dev pkg-config --exists libconfig
    want libhwloc-dev pkg-config --exists hwloc
    want libxxhash-dev has_header cc xxhash.h
    want libopenmpi-dev has_header mpicc mpi.h
    want openmpi-bin command -v mpirun
}

want_for_formats() {
    want libhdf5-dev has_hdf5
    want libmatio-dev pkg-config --exists matio zlib
    want libzip-dev pkg-config --exists libzip
}

want_for_tests() {
    want libgtest-dev pkg-config --exists gtest
    want liblapacke-dev has_header cc lapacke.h
    want libtmglib-dev has_library tmglib
    want libopenblas-dev has_library openblas
    want libsimgrid-dev command -v smpirun
    want python3-numpy has_python_module numpy
    want python3-scipy has_python_module scipy
    want python3-h5py has_python_module h5py
    want python3-matplotlib has_python_module matplotlib
    want python3-pytest has_python_module 'numpy, pytest'
    want python3-dev compgen -G '/usr/include/python3*/Python.h'
}

want_for_eigen_peer() {
    want libeigen3-dev pkg-config --exists eigen3
}

want_for_integrations() {
    want gfortran command -v "${FC:-gfortran}"
    want libsundials-dev has_header cc cvode/cvode.h
    want petsc-dev pkg-config --exists petsc
}

# Only root can start the tests' private clusters, and a machine's own Slurm is never touched.
want_for_pretend_hosts() {
    ((EUID != 0)) || want iproute2 command -v ip
}

want_for_slurm_tests() {
    ((EUID != 0)) || command -v srun >/dev/null || missing+=(slurmctld slurmd slurm-client munge libpmix-dev)
}

install_missing() {
    ((${#missing[@]})) || return 0
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    if ! command -v apt-get >/dev/null || ! command -v "${apt[0]}" >/dev/null; then
        echo "These are missing, and installing them takes apt-get and root or sudo: ${missing[*]}" >&2
        return 1
    fi
    echo "Installing ${missing[*]}" >&2
    # One unreachable source fails the update, but need not stop the installation.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 || return
    missing=()
}

# install_or_forgo WHAT: for packages that only WHAT needs.
install_or_forgo() {
    install_missing || echo "Going on without $1" >&2
    missing=()
}

# configure FOLDER [CMAKE_OPTION...]: a folder that is already configured keeps its other choices.
configure() {
    CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$1" --log-level=WARNING "${@:2}" >&2
}

# build FOLDER [CMAKE_BUILD_OPTION...]
build() {
    cmake --build "$1" --parallel "$(nproc)" "${@:2}" >&2
}

# Open MPI refuses root and more ranks than cores, and in containers it may not read other processes' memory.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_btl_vader_single_copy_mechanism=${OMPI_MCA_btl_vader_single_copy_mechanism:-none}
# Where PoCL is installed, mpirun's search for OpenCL devices loads LLVM, which then swallows USR1.
export HWLOC_COMPONENTS=${HWLOC_COMPONENTS:--opencl}
