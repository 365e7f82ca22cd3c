/* `gpuaffinity doctor mpirun -n 8 ./app` is meant for the job, and not for the launcher's file. */
#ifndef GPUAFFINITY_DOCTOR_LAUNCH_H
#define GPUAFFINITY_DOCTOR_LAUNCH_H

#include "doctor_say.h"

/* Becomes the launcher, with `doctor` and its flags in front of each program. */
_Noreturn void doctor_launch(const struct doctor *doctor);

#endif
