#!/bin/bash
#SBATCH --job-name=mgsolve-profile
#SBATCH --time=00:15:00
#
# One solve with stage times in the log, and a report and a timeline in profile-JOBID/. Where Nsight Systems is
# on the path, it profiles every rank too.
#   sbatch --ntasks=2 --gpus-per-task=1 --cpus-per-task=8 slurm/profile.sbatch build/mgsolve -c job.conf
set -euo pipefail
: "${1:?usage: sbatch slurm/profile.sbatch PROGRAM [OPTION...]}"
# Slurm 22.05 does not pass --cpus-per-task on to srun.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
# The site's MPI plugin, or PMIx if it names none.
[[ ! $(scontrol show config) =~ MpiDefault\ +=\ (none|\(null\)) ]] || export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}
folder=profile-$SLURM_JOB_ID
mkdir -p "$folder"
profiler=()
if command -v nsys >/dev/null && nvidia-smi -L >/dev/null 2>&1; then
    profiler=(nsys profile --trace=cuda --output="$folder/rank-%q{SLURM_PROCID}")
fi
exec srun --kill-on-bad-exit "${profiler[@]}" "$@" --verbose 3 --report "$folder/report.json" --trace "$folder/trace.json"
