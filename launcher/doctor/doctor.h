/* gpuaffinity doctor: checks the node, the settings and a program. */
#ifndef GPUAFFINITY_DOCTOR_H
#define GPUAFFINITY_DOCTOR_H

#include "common/command.h"

/* Returns the exit status. */
int command_doctor(const struct invocation *invocation);

#endif
