#!/bin/sh
# Run as: sh mpirun.sh RANKS ./app ARGUMENTS...
set -eu
ranks=$1
shift

gpuaffinity plan -n "$ranks" --program "$1"
exec gpuaffinity run mpirun -n "$ranks" "$@"
