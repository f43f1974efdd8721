#!/bin/bash
#SBATCH --job-name=mgsolve-strong
#SBATCH --time=00:15:00
#
# One point of a strong-scaling curve: BATCH systems in all, however many nodes. slurm/sweep submits these.
set -euo pipefail
: "${3:?usage: sbatch slurm/strong.sbatch BATCH REPORT PROGRAM [OPTION...]}"
# Slurm 22.05 does not pass --cpus-per-task on to srun.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
# The site's MPI plugin, or PMIx if it names none.
[[ ! $(scontrol show config) =~ MpiDefault\ +=\ (none|\(null\)) ]] || export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}
exec srun --kill-on-bad-exit "${@:3}" --batch "$1" --report "$2"
