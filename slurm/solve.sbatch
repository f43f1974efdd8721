#!/bin/bash
#SBATCH --job-name=mgsolve-solve
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#
# One solve, with one task for each GPU. Near its time limit it stops at a checkpoint and requeues itself.
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-task=1 --cpus-per-task=8 slurm/solve.sbatch build/mgsolve -c job.conf
set -euo pipefail
: "${1:?usage: sbatch slurm/solve.sbatch PROGRAM [OPTION...]}"
# Slurm 22.05 does not pass --cpus-per-task on to srun.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
# The site's MPI plugin, or PMIx if it names none.
[[ ! $(scontrol show config) =~ MpiDefault\ +=\ (none|\(null\)) ]] || export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}
restarts=${SLURM_RESTART_COUNT:-0}
most_restarts=50 # ends a job that gets no further, such as one with no output to keep a checkpoint beside

# --no-resume is meant for the first start only.
((restarts == 0)) || set -- "$@" --resume

# Slurm 22.05's PMIx plugin can leave a stopped step's socket on its nodes, named by job and step, and a requeued job
# numbers its steps from 0 again. Empty steps give each start a number of its own. They ask for no GPU, since a
# step inherits the job's --gpus, which one node may not have.
for ((step = 0; step < restarts; step++)); do
    env -u SLURM_GPUS srun --mpi=none --gres=none --nodes=1 --ntasks=1 true
done

# In the background, since the shell runs a trap only between commands.
srun --kill-on-bad-exit "$@" &
step=$! warned=false
trap 'warned=true; kill -USR1 $step' USR1
while kill -0 $step 2>/dev/null; do
    wait $step || true
done
status=0
wait $step || status=$?

# A stopped task exits with 4. srun then kills any that is slower to exit, and reports that as 137 or 143.
# Without the warning, a stop came from scancel or from the temperature limit, and is meant to last.
if $warned && [[ $status =~ ^(4|137|143)$ ]] && ((restarts < most_restarts)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
