#!/bin/bash
#SBATCH --job-name=mgsolve-serve
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@60
#
# A standing service, with one task for each GPU, until `mgsolve stop SPOOL` or a minute before the time limit:
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-task=1 --cpus-per-task=8 slurm/serve.sbatch build/mgsolve SPOOL
set -euo pipefail
: "${2:?usage: sbatch slurm/serve.sbatch PROGRAM SPOOL [OPTION...]}"
# Slurm 22.05 does not pass --cpus-per-task on to srun.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
# The site's MPI plugin, or PMIx if it names none.
[[ ! $(scontrol show config) =~ MpiDefault\ +=\ (none|\(null\)) ]] || export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}

# After a crash, a new service resumes the interrupted job, or sets it aside if it keeps doing that.
for start in {1..10}; do
    status=0
    srun --kill-on-bad-exit "$1" serve "${@:2}" || status=$?
    case $status in
    0 | 2 | 4) break ;;
    *) echo "the service failed with status $status, on start $start of at most 10" >&2 ;;
    esac
done
exit "$status"
