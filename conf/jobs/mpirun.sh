#!/bin/sh
# Run as: sh mpirun.sh RANKS ./app ARGUMENTS...
set -eu
ranks=$1
shift

gpuaffinity plan mpirun -n "$ranks" "$@"
exec gpuaffinity run mpirun -n "$ranks" "$@"
