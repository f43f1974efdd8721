#!/bin/bash
#SBATCH --job-name=mgsolve-tune
#SBATCH --time=00:30:00
#
# Fills the kernel cache for one kind of GPU, so that later jobs start at full speed:
#   sbatch --gpus=1 slurm/tune.sbatch build/mgsolve --n 8,16,32 --dtype float32,float64
set -euo pipefail
: "${1:?usage: sbatch slurm/tune.sbatch PROGRAM --n LIST --dtype LIST [OPTION...]}"
# Slurm 22.05 does not pass --cpus-per-task on to srun.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
# A step inherits the job's --gpus, which one node may not have.
[[ -z ${SLURM_GPUS:-} ]] || export SLURM_GPUS=1
exec srun --kill-on-bad-exit --mpi=none --nodes=1 --ntasks=1 "$1" tune "${@:2}"
