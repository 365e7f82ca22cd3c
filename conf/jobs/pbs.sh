#!/bin/sh
# Submit as: qsub -v APP=./app pbs.sh
#PBS -l select=1:ngpus=4:mpiprocs=4
#PBS -l walltime=00:10:00

cd "$PBS_O_WORKDIR" || exit
ranks=$(wc -l <"$PBS_NODEFILE")
exec gpuaffinity run --usage --report-file "gpuaffinity-$PBS_JOBID.json" mpirun -n "$ranks" "$APP"
