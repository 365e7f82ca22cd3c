#!/bin/sh
# Submit as: sbatch slurm.sh ./app ARGUMENTS...
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --time=00:10:00

# GPUs are asked for per node. With --gpus-per-task, Slurm may put each task in a device cgroup of
# its own, which breaks transfers between GPUs.
# Afterwards, "gpuaffinity summary" reads the report, even if the job crashed.
exec srun gpuaffinity run --usage --report-file "gpuaffinity-$SLURM_JOB_ID.json" "$@"
