#!/bin/sh
# For TaskProlog in slurm.conf: preloads gpuaffinity into every task. Put your own path here.
library=/usr/local/lib/libgpuaffinity.so

case ${LD_PRELOAD:-} in
*libgpuaffinity.so*) ;; # the job has brought its own
*) [ ! -r "$library" ] || echo "export LD_PRELOAD=$library${LD_PRELOAD:+:$LD_PRELOAD}" ;;
esac
